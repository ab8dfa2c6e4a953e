add_executable(cuda-interruptify CommandLine.cpp Main.cpp Report.cpp)
target_link_libraries(cuda-interruptify PRIVATE interruptify)
target_compile_definitions(cuda-interruptify PRIVATE
  CUINT_VERSION="${PROJECT_VERSION}"
  CUINT_NVCC="${CUINT_NVCC}"
  CUINT_CLANG_RESOURCE_DIR="${CUINT_CLANG_RESOURCE_DIR}")
set_target_properties(cuda-interruptify PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
add_dependencies(cuda-interruptify cuint)
