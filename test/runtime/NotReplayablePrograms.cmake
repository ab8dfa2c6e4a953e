# The programs of test_not_replayable.py and test_examples.py. A toolkit may lack
# their libraries, and then those tests are skipped.

foreach(library cublas cublas_static cufft)
  find_library(CUINT_LIBRARY_${library} ${library} NO_DEFAULT_PATH
               PATHS "${CUINT_CUDA_INCLUDE}/../lib" "${CUINT_CUDA_INCLUDE}/../lib64")
endforeach()

function(add_library_programs suffix)
  cuint_add_program("${gpu_tests}/Libraries${suffix}" programs/Libraries.cu
                    DEPENDS ${headers} FLAGS ${ARGN})
  cuint_add_program("${gpu_tests}/Libraries.marked${suffix}" programs/Libraries.cu
                    DEPENDS ${headers} FLAGS -DMARKED ${ARGN})
endfunction()

if(CUINT_LIBRARY_cublas)
  add_library_programs("" -lcublas)
  cuint_nvcc("${gpu_tests}/Libraries.plain" PLAIN DEPENDS ${headers}
             INPUTS "${programs}/Libraries.cu" FLAGS -lcublas)
  if(CUINT_LIBRARY_cublas_static)
    add_library_programs(.static -lcublas_static -lcublasLt_static -lculibos)
  else()
    list(APPEND left_out_for_gpu Libraries.static Libraries.marked.static)
  endif()
else()
  list(APPEND left_out_for_gpu Libraries Libraries.marked)
endif()

get_directory_property(wrap_flags DIRECTORY ../../runtime
                       DEFINITION CUINT_LINKER_FLAGS)
set(by_hand INPUTS "${programs}/ByHand.cu" DEPENDS ${headers} cuint)
set(runtime FLAGS -Xlinker "${wrap_flags}" $<TARGET_FILE:cuint>)
cuint_nvcc("${gpu_tests}/ByHand" PLAIN BY_HAND ${by_hand} ${runtime})
cuint_nvcc("${gpu_tests}/ByHand.rdc" PLAIN BY_HAND ${by_hand} ${runtime} -rdc=true)
cuint_nvcc("${gpu_tests}/ByHand.plain" PLAIN ${by_hand})
cuint_nvcc("${gpu_tests}/ByHand.rewritten" ${by_hand})

set(examples "${PROJECT_SOURCE_DIR}/examples/marks")
foreach(name frames jacobi)
  cuint_add_program("${gpu_tests}/${name}" "${examples}/${name}.cu" WITH_PLAIN
                    DEPENDS "${examples}/../common.cuh")
endforeach()
if(CUINT_LIBRARY_cufft)
  cuint_add_program("${gpu_tests}/spectral" "${examples}/spectral.cu" WITH_PLAIN
                    DEPENDS "${examples}/../common.cuh" FLAGS -lcufft)
else()
  list(APPEND left_out_for_gpu spectral)
endif()
