# Two folders with the same runner and tests: one of programs linked to the
# stand-in, and one of programs for a GPU.
set(stand_in_tests "${CMAKE_BINARY_DIR}/stand-in-tests")
set(gpu_tests "${CMAKE_BINARY_DIR}/gpu-tests")
file(GLOB scripts CONFIGURE_DEPENDS *.py)
file(GLOB headers CONFIGURE_DEPENDS *.cuh format-1/*.cuh)
foreach(folder "${stand_in_tests}" "${gpu_tests}")
  file(MAKE_DIRECTORY "${folder}")
  foreach(script ${scripts})
    configure_file("${script}" "${folder}/" COPYONLY)
  endforeach()
  file(COPY format-1/checkpoint/ DESTINATION "${folder}/checkpoint-1")
endforeach()

# Links NAME.cu to the stand-in. Its kernels are those of NAME.cuh, rewritten
# and compiled for the host.
function(add_stand_in_program source output)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" FLAGS)
  cmake_path(GET source STEM name)
  set(host "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(
    OUTPUT "${host}/Kernels.o"
    COMMAND cuda-interruptify --output-dir "${host}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -- ${arg_FLAGS}
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -O1 -fPIC -c -x c++ -w
            "-I${CMAKE_BINARY_DIR}/include" "-I${CUINT_CUDA_INCLUDE}"
            -include "${CMAKE_CURRENT_SOURCE_DIR}/../stand-in/DeviceCode.h"
            "${host}/${name}.cuh" -o "${host}/Kernels.o"
    DEPENDS cuda-interruptify "${source}" ${headers} ../stand-in/DeviceCode.h
    VERBATIM)
  cuint_add_program("${stand_in_tests}/${output}" "${source}"
    ${arg_UNPARSED_ARGUMENTS}
    FLAGS ${arg_FLAGS} -cudart none "${host}/Kernels.o" $<TARGET_OBJECTS:stand-in>
    DEPENDS "${host}/Kernels.o" stand-in $<TARGET_OBJECTS:stand-in> ${headers})
endfunction()

add_stand_in_program(Scenarios.cu Scenarios WITH_PLAIN)
add_stand_in_program(format-1/Frozen.cu Frozen)
set(module_flags -shared -Xcompiler -fPIC)
foreach(folder ${Python3_INCLUDE_DIRS})
  list(APPEND module_flags -isystem "${folder}")
endforeach()
add_stand_in_program(Module.cu module.so FLAGS ${module_flags})

cuint_add_program("${gpu_tests}/Scenarios" Scenarios.cu WITH_PLAIN
                  DEPENDS ${headers})
cuint_add_program("${gpu_tests}/Scenarios.rdc" Scenarios.cu DEPENDS ${headers}
                  FLAGS -rdc=true -default-stream per-thread)
cuint_add_program("${gpu_tests}/GpuOnly" GpuOnly.cu WITH_PLAIN
                  FLAGS --extended-lambda DEPENDS ${headers})
cuint_add_program("${gpu_tests}/Frozen" format-1/Frozen.cu DEPENDS ${headers})

cuint_add_program("${gpu_tests}/module.so" Module.cu FLAGS ${module_flags}
                  DEPENDS ${headers})

add_test(NAME runtime COMMAND Python3::Interpreter "${stand_in_tests}/run.py")
add_test(NAME gpu COMMAND Python3::Interpreter "${gpu_tests}/run.py")
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
# They send signals at chosen moments.
set_tests_properties(runtime gpu PROPERTIES RUN_SERIAL ON)
