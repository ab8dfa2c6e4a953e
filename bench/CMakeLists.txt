set(folder "${CMAKE_BINARY_DIR}/gpu-tests/bench")
file(MAKE_DIRECTORY "${folder}")
file(GLOB scripts CONFIGURE_DEPENDS *.py)
foreach(script ${scripts})
  configure_file("${script}" "${folder}/" COPYONLY)
endforeach()

file(GLOB headers CONFIGURE_DEPENDS *.cuh)
cuint_add_program("${folder}/Pause" Pause.cu WITH_PLAIN DEPENDS ${headers})
if(NOT CUINT_GPU_VARIANTS)
  return()
endif()
set(example "${PROJECT_SOURCE_DIR}/examples/snp/snp.cu")
foreach(name Files Loops Marks Snp Stepper Steps Tally Transfer)
  cuint_add_program("${folder}/${name}" ${name}.cu WITH_PLAIN
                    DEPENDS ${headers} "${example}")
endforeach()
cuint_add_program("${folder}/Snp.gated" Snp.cu OPTIONS --safepoints=none
                  DEPENDS ${headers} "${example}")
foreach(name Pause Tally)
  cuint_nvcc("${folder}/${name}.paper" PLAIN FLAGS -DPAPER DEPENDS ${headers}
             INPUTS "${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu")
endforeach()
