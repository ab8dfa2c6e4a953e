cmake_minimum_required(VERSION 3.25)
project(cuda-interruptify LANGUAGES C CXX)
include(cmake/Common.cmake)

find_package(LLVM 22.1 REQUIRED CONFIG PATHS /usr/lib/llvm-22)
# Clang's own CMake package insists on every one of its tools being installed.
find_library(CUINT_CLANG_LIBRARY clang-cpp REQUIRED NO_DEFAULT_PATH
             PATHS "${LLVM_LIBRARY_DIR}")
find_path(CUINT_CLANG_RESOURCE_DIR include/__clang_cuda_runtime_wrapper.h
          REQUIRED NO_DEFAULT_PATH
          PATHS "${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}")

add_subdirectory(runtime)
add_subdirectory(lib)
add_subdirectory(tools/cuda-interruptify)
add_subdirectory(tools/cuint)
add_subdirectory(tools/host-pass)
include(cmake/Install.cmake)

option(CUINT_BUILD_TESTS "Build the tests and benchmarks" ON)
if(CUINT_BUILD_TESTS)
  include(cmake/Programs.cmake)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(bench)
endif()
