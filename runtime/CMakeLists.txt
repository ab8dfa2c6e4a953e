cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(cuint-runtime LANGUAGES CXX)
endif()
include(${CMAKE_CURRENT_SOURCE_DIR}/../cmake/Common.cmake)

find_path(CUINT_XXHASH_INCLUDE xxhash.h REQUIRED)

add_custom_command(
  OUTPUT ScanKernel.fatbin
  COMMAND "${CUINT_NVCC}" -fatbin -arch=all-major -std=c++17
          -Wno-deprecated-gpu-targets -I "${CMAKE_CURRENT_SOURCE_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/device/ScanKernel.cu"
          -o ScanKernel.fatbin
  DEPENDS device/ScanKernel.cu device/ScanLane.h support/Range.h
          support/Digest.h
  VERBATIM)
set_source_files_properties(device/ChunkScan.cpp PROPERTIES
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/ScanKernel.fatbin"
  COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_BINARY_DIR}")

# Files are compiled and linted in groups, which is several times as fast. A
# group is one member of the archive, so it must not join what a program or a
# test links alone: the host's wrappers need no CUDA, the store needs no wrapper,
# and Ipc.cpp, CatchUp.cpp, Mark.cpp, Steer.cpp and libc/ must be linked only for
# their own names.
set(CUINT_RUNTIME_SOURCES api/CatchUp.cpp api/Mark.cpp api/Steer.cpp cuda/SymbolName.cpp intercept/Ipc.cpp
                          device/ChunkScan.cpp)
foreach(name Clock Ftime Sleep Time Times)
  list(APPEND CUINT_RUNTIME_SOURCES intercept/libc/${name}.cpp)
endforeach()
function(runtime_group name)
  list(TRANSFORM ARGN APPEND .cpp)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  list(REMOVE_ITEM files ${CUINT_RUNTIME_SOURCES})
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${name})
  set(CUINT_RUNTIME_SOURCES ${CUINT_RUNTIME_SOURCES} ${files} PARENT_SCOPE)
endfunction()
# A file joins the first group that matches it.
runtime_group(settings checkpoint/StopForecast launch/LaunchPolicy support/Options
              host/StopRequest)
runtime_group(store store/* support/* host/HandlerWatch host/LastingDescriptors
              resume/common/HostInput*
              resume/forward/Answer)
runtime_group(history files/ChangeLog files/Disk files/EarlierRuns files/FileHistory
              files/FileTracker files/LogicalClock files/LostOutput files/Merge*
              files/RankNotes files/Reconcile files/Rollback files/Stash
              host/MappedFile host/RecordLocks)
runtime_group(files files/*)
runtime_group(state state/*)
runtime_group(process process/*)
runtime_group(host intercept/Clocks intercept/Heap intercept/Loader intercept/Sleeps)
runtime_group(control host/* cuda/LoadedObjects cuda/Parking cuda/UnknownCalls
              checkpoint/* mpi/* launch/*)
runtime_group(memory cuda/* device/*)
runtime_group(resume resume/*/*)
runtime_group(job job/*)
runtime_group(calls api/* intercept/*)

function(add_runtime name)
  add_library(${name} STATIC ${ARGN} ${CUINT_RUNTIME_SOURCES})
  target_include_directories(${name} PUBLIC . include)
  target_include_directories(${name} SYSTEM PUBLIC "${CUINT_CUDA_INCLUDE}"
                             PRIVATE "${CUINT_XXHASH_INCLUDE}")
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()

add_runtime(cuint)
set_target_properties(cuint PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")

# For the tests.
foreach(sanitizers address,undefined thread)
  string(REGEX REPLACE ",.*" "" kind ${sanitizers})
  add_runtime(cuint-${kind} EXCLUDE_FROM_ALL)
  target_compile_options(cuint-${kind} PUBLIC -Og -g1 -fsanitize=${sanitizers}
                         -fno-sanitize-recover=all -w)
  target_link_options(cuint-${kind} PUBLIC -fsanitize=${sanitizers})
  set_target_properties(cuint-${kind} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  # One of them makes the embedded kernel.
  add_dependencies(cuint-${kind} cuint)
endforeach()

# The tools find the headers and the library relative to themselves.
foreach(header cache_key.h cuint.h frame.cuh gate.cuh kernel.cuh safepoint.cuh
               state.cuh suspend.cuh)
  configure_file(include/cuint/${header}
                 "${CMAKE_BINARY_DIR}/include/cuint/${header}" COPYONLY)
endforeach()
include(package/Package.cmake)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_subdirectory(../tools/cuint tool)
endif()
