cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(cuint-runtime LANGUAGES CXX)
endif()
include(${CMAKE_CURRENT_SOURCE_DIR}/../cmake/Common.cmake)

find_path(CUINT_XXHASH_INCLUDE xxhash.h REQUIRED)

add_custom_command(
  OUTPUT SurveyKernel.fatbin
  COMMAND "${CUINT_NVCC}" -fatbin -arch=all-major -std=c++17
          -Wno-deprecated-gpu-targets -I "${CMAKE_CURRENT_SOURCE_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/snapshot/SurveyKernel.cu"
          -o SurveyKernel.fatbin
  DEPENDS snapshot/SurveyKernel.cu snapshot/SurveyLane.h memory/AddressSpace.h
          support/Digest.h
  VERBATIM)
set_source_files_properties(snapshot/Survey.cpp PROPERTIES
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/SurveyKernel.fatbin"
  COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_BINARY_DIR}")

add_library(cuint STATIC
  control/Copies.cpp
  control/GateControl.cpp
  control/Job.cpp
  control/JobLaunch.cpp
  control/Keeper.cpp
  control/LaunchPolicy.cpp
  control/Lifetime.cpp
  control/LoadedObjects.cpp
  control/Options.cpp
  control/Registry.cpp
  control/StopRequest.cpp
  control/Supervisor.cpp
  control/SymbolName.cpp
  control/Waiters.cpp
  intercept/Allocation.cpp
  intercept/Copy.cpp
  intercept/Heap.cpp
  intercept/Ipc.cpp
  intercept/Launch.cpp
  intercept/Registration.cpp
  memory/AddressSpace.cpp
  memory/Arena.cpp
  memory/Device.cpp
  replay/Arguments.cpp
  replay/Rerun.cpp
  replay/Transfer.cpp
  snapshot/Snapshot.cpp
  snapshot/Survey.cpp
  store/Checkpoint.cpp
  store/FileSystem.cpp
  store/Store.cpp
  support/Digest.cpp
  support/Driver.cpp
  support/Log.cpp)
target_include_directories(cuint PUBLIC . include)
target_include_directories(cuint SYSTEM PUBLIC "${CUINT_CUDA_INCLUDE}"
                           PRIVATE "${CUINT_XXHASH_INCLUDE}")
set_target_properties(cuint PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")

# The tools find the header and the library relative to themselves.
configure_file(include/cuint/kernel.cuh
               "${CMAKE_BINARY_DIR}/include/cuint/kernel.cuh" COPYONLY)
include(package/Package.cmake)
