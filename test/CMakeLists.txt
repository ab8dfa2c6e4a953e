find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB stand_in_sources CONFIGURE_DEPENDS stand-in/*.cpp)
function(use_stand_in_headers target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/runtime")
  target_include_directories(${target} SYSTEM PRIVATE "${CUINT_CUDA_INCLUDE}")
endfunction()

# It has its own copy of SymbolName.cpp, since plain builds link it too.
add_library(stand-in OBJECT ${stand_in_sources} ../runtime/cuda/SymbolName.cpp)
use_stand_in_headers(stand-in)
set_target_properties(stand-in PROPERTIES POSITION_INDEPENDENT_CODE ON)
# For the lit tests, which link it in their own ways.
add_library(stand-in-archive STATIC $<TARGET_OBJECTS:stand-in>)
set_target_properties(stand-in-archive PROPERTIES OUTPUT_NAME stand-in)

add_subdirectory(runtime)

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_options(unit-tests PRIVATE LINKER:--wrap=cudaLaunchKernel)
target_link_libraries(unit-tests PRIVATE cuint stand-in GTest::gtest_main)
add_test(NAME unit COMMAND unit-tests)

# These need a whole job, and so the wrappers' flags.
file(GLOB job_sources CONFIGURE_DEPENDS unit/job/*.cpp)
add_executable(job-tests ${job_sources})
get_directory_property(wrap_flags DIRECTORY ../runtime DEFINITION CUINT_LINKER_FLAGS)
target_link_options(job-tests PRIVATE "-Wl,${wrap_flags}")
target_link_libraries(job-tests PRIVATE cuint stand-in GTest::gtest_main)
set_target_properties(job-tests PROPERTIES UNITY_BUILD ON)
add_test(NAME unit-job COMMAND job-tests)
set_tests_properties(unit unit-job PROPERTIES TIMEOUT 120)

add_test(NAME layers COMMAND Python3::Interpreter
         "${CMAKE_CURRENT_SOURCE_DIR}/check_layers.py" "${PROJECT_SOURCE_DIR}/runtime")

# utils/fuzz.sh builds it with libFuzzer. This keeps it compiling, and linted.
add_library(store-fuzzer OBJECT fuzz/StoreFuzzer.cpp)
target_link_libraries(store-fuzzer PRIVATE cuint)

find_program(CUINT_LIT lit REQUIRED HINTS "${LLVM_TOOLS_BINARY_DIR}")
foreach(suite rewriter builds install)
  add_test(NAME ${suite}
    COMMAND "${CUINT_LIT}" -v "${CMAKE_CURRENT_SOURCE_DIR}/${suite}"
            "-Dbuild=${CMAKE_BINARY_DIR}" "-Dnvcc=${CUINT_NVCC}"
            "-Dllvm_tools=${LLVM_TOOLS_BINARY_DIR}" "-Dcmake=${CMAKE_COMMAND}")
endforeach()
