# Builds the CUDA programs of the tests and benchmarks the way a user would.

find_program(CUINT_NVIDIA_SMI nvidia-smi)
set(default_architecture sm_90)
if(CUINT_NVIDIA_SMI)
  set(default_architecture native)
endif()
set(CUINT_GPU_ARCHITECTURE ${default_architecture} CACHE STRING
    "nvcc's -arch for the GPU tests and benchmarks")

# cuint_add_program(OUTPUT SOURCE [WITH_PLAIN] [FLAGS ...] [DEPENDS ...])
# WITH_PLAIN also builds OUTPUT.plain, with plain nvcc.
function(cuint_add_program output source)
  cmake_parse_arguments(PARSE_ARGV 2 arg WITH_PLAIN "" "FLAGS;DEPENDS")
  set(command "${CUINT_NVCC}" -O2 -std=c++17 -arch=${CUINT_GPU_ARCHITECTURE}
      -Werror all-warnings -Xcompiler -Wall,-Wextra
      "${CMAKE_CURRENT_SOURCE_DIR}/${source}" ${arg_FLAGS})
  set(outputs "${output}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND cuda-interruptify ${command} -o "${output}"
    DEPENDS cuda-interruptify cuint "${source}" ${arg_DEPENDS}
            "${CMAKE_BINARY_DIR}/include/cuint/kernel.cuh"
    COMMAND_EXPAND_LISTS VERBATIM)
  if(arg_WITH_PLAIN)
    list(APPEND outputs "${output}.plain")
    add_custom_command(
      OUTPUT "${output}.plain"
      COMMAND ${command} -o "${output}.plain"
      DEPENDS "${source}" ${arg_DEPENDS}
      COMMAND_EXPAND_LISTS VERBATIM)
  endif()
  cmake_path(RELATIVE_PATH output BASE_DIRECTORY "${CMAKE_BINARY_DIR}")
  string(MAKE_C_IDENTIFIER "${output}" target)
  add_custom_target(${target} ALL DEPENDS ${outputs})
endfunction()
