# Two folders with the same runner and tests: one of programs linked to the
# stand-in, and one of programs for a GPU.
set(stand_in_tests "${CMAKE_BINARY_DIR}/stand-in-tests")
set(gpu_tests "${CMAKE_BINARY_DIR}/gpu-tests")
file(GLOB scripts CONFIGURE_DEPENDS *.py cases/*.py programs/*.c programs/*.f90)
file(GLOB headers CONFIGURE_DEPENDS programs/*.h programs/*.cuh fixtures/*/*.cuh)
set(programs "${CMAKE_CURRENT_SOURCE_DIR}/programs")
foreach(folder "${stand_in_tests}" "${gpu_tests}")
  file(MAKE_DIRECTORY "${folder}")
  foreach(script ${scripts})
    configure_file("${script}" "${folder}/" COPYONLY)
  endforeach()
  add_custom_command(OUTPUT "${folder}/cuint" DEPENDS cuint-tool
    COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:cuint-tool> "${folder}")
  list(APPEND tool_copies "${folder}/cuint")
  file(COPY fixtures/ DESTINATION "${folder}" PATTERN "*.cu*" EXCLUDE)
endforeach()

add_custom_target(tool-copies ALL DEPENDS ${tool_copies})

function(link_for_both output host_kernels)
  if(CUINT_GPU_VARIANTS)
    cuint_nvcc("${gpu_tests}/${output}" ${ARGN})
  endif()
  cuint_nvcc("${stand_in_tests}/${output}" ${ARGN} INPUTS "${host_kernels}"
             $<TARGET_OBJECTS:stand-in> FLAGS -cudart none DEPENDS stand-in)
endfunction()

foreach(kind address thread)
  add_library(stand-in-${kind} OBJECT ${stand_in_sources})
  use_stand_in_headers(stand-in-${kind})
  target_link_libraries(stand-in-${kind} PRIVATE cuint-${kind})
  set_target_properties(stand-in-${kind} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

# Builds NAME.cu for both folders. On the stand-in, its kernels are those of
# NAME.cuh, rewritten and compiled for the host. WITH_LOW adds OUTPUT.low,
# which is not PIE. OPTIONS are the tool's. Each of SANITIZERS, address or
# thread, adds OUTPUT.address or OUTPUT.thread for the stand-in.
function(add_test_program source output)
  cmake_parse_arguments(PARSE_ARGV 2 arg "WITH_PLAIN;WITH_LOW" ""
                        "FLAGS;LIBRARIES;OPTIONS;SANITIZERS")
  cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${programs}" NORMALIZE)
  cmake_path(GET source STEM name)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(MAKE_DIRECTORY "${work}")
  add_custom_command(
    OUTPUT "${work}/Kernels.o"
    COMMAND cuda-interruptify ${arg_OPTIONS} --standalone --output-dir "${work}"
            "${source}" -- ${arg_FLAGS}
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -O1 -fPIC -c -x c++ -w
            "-I${CMAKE_BINARY_DIR}/include" "-I${CUINT_CUDA_INCLUDE}"
            "-I${programs}"
            -include "${CMAKE_CURRENT_SOURCE_DIR}/../stand-in/DeviceCode.h"
            "${work}/${name}.cuh" -o "${work}/Kernels.o"
    DEPENDS cuda-interruptify "${source}" ${headers} ../stand-in/DeviceCode.h
            ../stand-in/Machine.h ../stand-in/Fibers.h ../stand-in/Pause.h
            ${device_headers}
    VERBATIM)

  set(forms PROTECTED)
  if(arg_WITH_PLAIN)
    list(APPEND forms PLAIN)
  endif()
  foreach(form ${forms})
    set(suffix "")
    if(form STREQUAL PLAIN)
      set(suffix .plain)
    endif()
    set(object "${work}/Program${suffix}.o")
    cuint_nvcc("${object}" ${form} INPUTS "${source}" FLAGS -c ${arg_FLAGS}
               OPTIONS ${arg_OPTIONS} DEPENDS ${headers})
    set(link ${form} FLAGS ${arg_FLAGS} ${arg_LIBRARIES} INPUTS "${object}")
    link_for_both("${output}${suffix}" "${work}/Kernels.o" ${link})
    if(arg_WITH_LOW AND form STREQUAL PROTECTED)
      link_for_both("${output}.low" "${work}/Kernels.o" ${link}
                    FLAGS -Xcompiler -no-pie)
    endif()
  endforeach()

  get_directory_property(wrap_flags DIRECTORY ../../runtime
                         DEFINITION CUINT_LINKER_FLAGS)
  foreach(kind ${arg_SANITIZERS})
    add_executable(${output}.${kind} $<TARGET_OBJECTS:stand-in-${kind}>)
    # The program is not instrumented, so it comes second: the linker keeps the
    # first copy of an inline function, such as shared_ptr's release.
    target_link_libraries(${output}.${kind} PRIVATE "${work}/Program.o"
                          "${work}/Kernels.o" cuint-${kind} ${arg_LIBRARIES})
    target_link_options(${output}.${kind} PRIVATE "-Wl,${wrap_flags}")
    set_target_properties(${output}.${kind} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY "${stand_in_tests}")
  endforeach()
endfunction()

add_test_program(Scenarios.cu Scenarios WITH_PLAIN SANITIZERS thread)
add_test_program(Stepping.cu Stepping WITH_PLAIN SANITIZERS address thread
                 LIBRARIES -lgomp)
add_test_program(Endings.cu Endings WITH_PLAIN)
add_test_program(Hosted.cu Hosted WITH_PLAIN FLAGS -Xcompiler -fopenmp)
add_test_program(Files.cu Files WITH_PLAIN SANITIZERS address thread)
add_test_program(Addresses.cu Addresses WITH_PLAIN WITH_LOW)
add_test_program(Marks.cu Marks WITH_PLAIN SANITIZERS address thread)
add_test_program(Bulk.cu Bulk WITH_PLAIN SANITIZERS address thread
                 OPTIONS --safepoints=none)
foreach(name FrozenForward FrozenMarks FrozenSharing)
  add_test_program(../fixtures/format-6/${name}.cu ${name})
endforeach()
add_test_program(../fixtures/format-6/FrozenSafepoints.cu FrozenSafepoints
                 OPTIONS --safepoints=all)
add_test_program(Loops.cu Loops WITH_PLAIN OPTIONS --safepoints=all)

# Adds NAME.marked, the same program with its loops marked.
function(add_marked_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;LIBRARIES;OPTIONS")
  set(work "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  cuint_nvcc("${work}/Marked.o" INPUTS "${programs}/${name}.cu" DEPENDS ${headers}
             FLAGS -c -DWITH_MARKS ${arg_FLAGS} OPTIONS ${arg_OPTIONS})
  link_for_both(${name}.marked "${work}/Kernels.o" INPUTS "${work}/Marked.o"
                FLAGS ${arg_LIBRARIES})
endfunction()
add_marked_program(Bulk OPTIONS --safepoints=none)
add_marked_program(Files)

set(loops "${CMAKE_CURRENT_BINARY_DIR}/Loops")
cuint_nvcc("${loops}/Gated.o" INPUTS "${programs}/Loops.cu"
           FLAGS -c OPTIONS --safepoints=none DEPENDS ${headers})
link_for_both(Loops.gated "${loops}/Kernels.o" INPUTS "${loops}/Gated.o")

# The tests of these programs are skipped. Any other that is missing fails them.
set(left_out_for_both "")
set(left_out_for_gpu "")
set(gpu_only heat frames jacobi spectral ByHand Libraries Libraries.static
             Libraries.marked Libraries.marked.static)

find_package(MPI COMPONENTS C)
if(MPI_FOUND)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_flags)
  list(APPEND mpi_flags -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)
  set(mpi_libraries ${MPI_C_LIBRARIES})
  add_test_program(Ranks.cu Ranks WITH_PLAIN SANITIZERS thread FLAGS ${mpi_flags}
                   LIBRARIES ${mpi_libraries})
  add_marked_program(Ranks FLAGS ${mpi_flags} LIBRARIES ${mpi_libraries})
  add_test_program(../fixtures/format-6/FrozenRanks.cu FrozenRanks
                   FLAGS ${mpi_flags} LIBRARIES ${mpi_libraries})
  if(CUINT_GPU_VARIANTS)
    cuint_add_program("${gpu_tests}/heat" ../../examples/mpi/heat.cu WITH_PLAIN
                      FLAGS ${mpi_flags} ${mpi_libraries})
  endif()
  add_test(NAME mpi-table
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/../check_mpi_table.py"
            "${MPI_C_COMPILER}" "${PROJECT_SOURCE_DIR}/runtime/intercept/MpiCalls.def")
else()
  list(APPEND left_out_for_both Ranks heat)
endif()

set(CUINT_GENERATED_PROGRAMS 1 CACHE STRING
    "How many test programs of 20 random kernels to build")
foreach(number RANGE 1 ${CUINT_GENERATED_PROGRAMS})
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/Generated${number}")
  math(EXPR seed "${number} * 20")
  add_custom_command(OUTPUT "${stem}.cu" "${stem}.cuh"
    DEPENDS programs/generate_loops.py
    COMMAND Python3::Interpreter "${programs}/generate_loops.py"
            "${stem}" ${seed} 20
    VERBATIM)
  add_test_program("${stem}.cu" Generated${number} WITH_PLAIN
                   OPTIONS --safepoints=all FLAGS "-I${programs}")
endforeach()

if(EXISTS "${CUINT_CUDA_INCLUDE}/nvtx3/nvToolsExt.h")
  add_library(tracer MODULE programs/Tracer.cpp)
  target_include_directories(tracer SYSTEM PRIVATE "${CUINT_CUDA_INCLUDE}")
  set_target_properties(tracer PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${gpu_tests}")
  add_custom_command(TARGET tracer POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:tracer> "${stand_in_tests}")
else()
  list(APPEND left_out_for_both libtracer.so)
endif()

add_library(network-disk MODULE programs/NetworkDisk.cpp)
set_target_properties(network-disk PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${stand_in_tests}")

set(module_flags -shared -Xcompiler -fPIC)
foreach(folder ${Python3_INCLUDE_DIRS})
  list(APPEND module_flags -isystem "${folder}")
endforeach()
add_test_program(Module.cu module.so FLAGS ${module_flags})

if(CUINT_GPU_VARIANTS)
  foreach(name Scenarios Stepping)
    cuint_add_program("${gpu_tests}/${name}.rdc" programs/${name}.cu
                      DEPENDS ${headers} FLAGS -rdc=true -default-stream per-thread -lgomp)
  endforeach()
  cuint_add_program("${gpu_tests}/GpuOnly" programs/GpuOnly.cu WITH_PLAIN
                    FLAGS --extended-lambda DEPENDS ${headers})
  include(NotReplayablePrograms.cmake)
endif()

function(describe_folder folder is_for_gpu)
  list(TRANSFORM ARGN REPLACE ".+" "\"\\0\"")
  list(JOIN ARGN ", " names)
  file(WRITE "${folder}/folder.json"
       "{\"gpu\": ${is_for_gpu}, \"left_out\": [${names}]}\n")
endfunction()
describe_folder("${stand_in_tests}" false ${left_out_for_both} ${gpu_only})
describe_folder("${gpu_tests}" true ${left_out_for_both} ${left_out_for_gpu})

add_test(NAME runtime COMMAND Python3::Interpreter "${stand_in_tests}/run.py" -j 3)
add_test(NAME gpu COMMAND Python3::Interpreter "${gpu_tests}/run.py")
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
# They send signals at chosen moments.
set_tests_properties(runtime gpu PROPERTIES RUN_SERIAL ON)
