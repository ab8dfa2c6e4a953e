# Builds the CUDA programs of the tests and benchmarks the way a user would.

find_program(CUINT_NVIDIA_SMI nvidia-smi)
set(default_architecture sm_90)
if(CUINT_NVIDIA_SMI)
  set(default_architecture native)
endif()
set(CUINT_GPU_ARCHITECTURE ${default_architecture} CACHE STRING
    "nvcc's -arch for the GPU tests and benchmarks")

option(CUINT_GPU_VARIANTS
       "Build the programs and variants that only a GPU can run" ON)

file(GLOB device_headers "${CMAKE_BINARY_DIR}/include/cuint/*.cuh")

# Runs nvcc, through the tool unless PLAIN is given, and builds OUTPUT by default.
# PLAIN turns the C API off too, unless BY_HAND is given.
# cuint_nvcc(OUTPUT [PLAIN [BY_HAND]] INPUTS ... [FLAGS ...]
#            [OPTIONS the tool's ...] [DEPENDS ...])
function(cuint_nvcc output)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PLAIN;PROTECTED;BY_HAND" "" "INPUTS;FLAGS;OPTIONS;DEPENDS")
  set(tool "")
  if(arg_PLAIN)
    list(APPEND arg_FLAGS "-I${CMAKE_BINARY_DIR}/include")
    if(NOT arg_BY_HAND)
      list(APPEND arg_FLAGS -DCUINT_DISABLE)
    endif()
  else()
    set(tool cuda-interruptify ${arg_OPTIONS})
    list(APPEND arg_DEPENDS cuda-interruptify
         ${device_headers})
    if(NOT "-c" IN_LIST arg_FLAGS)
      list(APPEND arg_DEPENDS cuint)
    endif()
  endif()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND ${tool} "${CUINT_NVCC}" -O2 -std=c++17
            -arch=${CUINT_GPU_ARCHITECTURE} -Werror all-warnings
            -Xcompiler -Wall,-Wextra ${arg_INPUTS} ${arg_FLAGS} -o "${output}"
    DEPENDS ${arg_INPUTS} ${arg_DEPENDS}
    COMMAND_EXPAND_LISTS VERBATIM)
  cmake_path(RELATIVE_PATH output BASE_DIRECTORY "${CMAKE_BINARY_DIR}")
  string(MAKE_C_IDENTIFIER "${output}" target)
  add_custom_target(${target} ALL DEPENDS "${CMAKE_BINARY_DIR}/${output}")
endfunction()

# cuint_add_program(OUTPUT SOURCE [WITH_PLAIN] [FLAGS ...] [DEPENDS ...])
# WITH_PLAIN also builds OUTPUT.plain, with plain nvcc.
function(cuint_add_program output source)
  cmake_parse_arguments(PARSE_ARGV 2 arg WITH_PLAIN "" "")
  cmake_path(ABSOLUTE_PATH source)
  cuint_nvcc("${output}" INPUTS "${source}" ${arg_UNPARSED_ARGUMENTS})
  if(arg_WITH_PLAIN AND CUINT_GPU_VARIANTS)
    cuint_nvcc("${output}.plain" PLAIN INPUTS "${source}"
               ${arg_UNPARSED_ARGUMENTS})
  endif()
endfunction()
