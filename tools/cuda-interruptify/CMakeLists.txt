add_executable(cuda-interruptify
  Caches.cpp CommandLine.cpp Locate.cpp Main.cpp Report.cpp Sources.cpp)
target_link_libraries(cuda-interruptify PRIVATE interruptify)
target_compile_definitions(cuda-interruptify PRIVATE
  CUINT_VERSION="${CUINT_VERSION}"
  CUINT_NVCC="${CUINT_NVCC}")
set_target_properties(cuda-interruptify PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
add_dependencies(cuda-interruptify cuint)

# The build tree has the layout of an installed one.
file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/bin"
     "${CMAKE_BINARY_DIR}/lib/cuda-interruptify")
file(CREATE_LINK cuda-interruptify
     "${CMAKE_BINARY_DIR}/bin/cuda-interruptify-nvcc" SYMBOLIC)
file(CREATE_LINK "${CUINT_CLANG_RESOURCE_DIR}"
     "${CMAKE_BINARY_DIR}/lib/cuda-interruptify/clang" SYMBOLIC)
