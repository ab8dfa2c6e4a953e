find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# It has its own copy of SymbolName.cpp, since plain builds link it too.
add_library(stand-in OBJECT
  stand-in/DriverApi.cpp
  stand-in/Machine.cpp
  stand-in/RuntimeApi.cpp
  stand-in/Unsupported.cpp
  ../runtime/control/SymbolName.cpp)
target_include_directories(stand-in PRIVATE ../runtime)
target_include_directories(stand-in SYSTEM PRIVATE "${CUINT_CUDA_INCLUDE}")
set_target_properties(stand-in PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_subdirectory(runtime)

find_package(GTest REQUIRED)
add_executable(unit-tests unit/ControlTest.cpp unit/MemoryTest.cpp
                          unit/StoreTest.cpp)
target_link_libraries(unit-tests PRIVATE cuint stand-in GTest::gtest_main)
add_test(NAME unit COMMAND unit-tests)

find_program(CUINT_LIT lit REQUIRED HINTS "${LLVM_TOOLS_BINARY_DIR}")
add_test(NAME rewriter
  COMMAND "${CUINT_LIT}" -v "${CMAKE_CURRENT_SOURCE_DIR}/rewriter"
          "-Dbuild=${CMAKE_BINARY_DIR}" "-Dnvcc=${CUINT_NVCC}"
          "-Dllvm_tools=${LLVM_TOOLS_BINARY_DIR}")
