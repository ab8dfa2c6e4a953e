# Finds the CUDA toolkit, and fits the tables of calls to it.

# Only the toolkit's compiler and headers are needed: nvcc links the programs.
find_program(CUINT_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin
             PATHS /usr/local/cuda REQUIRED)
# nvcc may be a script that is nowhere near its toolkit, so ask it.
execute_process(COMMAND "${CUINT_NVCC}" --dryrun -c any.cu ERROR_VARIABLE steps)
string(REGEX MATCH "INCLUDES=\"-I([^\"]*)" includes "${steps}")
find_path(CUINT_CUDA_INCLUDE cuda_runtime_api.h REQUIRED HINTS "${CMAKE_MATCH_1}")

file(STRINGS "${CUINT_CUDA_INCLUDE}/cuda_runtime_api.h" toolkit_version
     REGEX "^#define +CUDART_VERSION ")
string(REGEX MATCH "[0-9]+" toolkit_version "${toolkit_version}")
if(toolkit_version LESS 12020)
  math(EXPR major "${toolkit_version} / 1000")
  math(EXPR minor "${toolkit_version} % 1000 / 10")
  message(FATAL_ERROR "cuda-interruptify needs CUDA 12.2 or later, but "
          "${CUINT_NVCC} is of CUDA ${major}.${minor}. In a new build folder, "
          "name a later one with -DCUINT_NVCC=PATH.")
endif()

# Writes a table of the toolkit's functions that the other tables lack, each of
# which then makes a program open. It also names the toolkit's version, unless
# its functions could not be listed.
function(cuint_list_unclassed_calls output)
  file(GLOB libraries "${CUINT_CUDA_INCLUDE}/../lib*/libcudart_static.a")
  execute_process(COMMAND "${CMAKE_NM}" --defined-only --extern-only ${libraries}
                  OUTPUT_VARIABLE symbols ERROR_QUIET)
  string(REGEX MATCHALL " T (__)?cuda[A-Z][A-Za-z0-9_]*" names "${symbols}")
  set(listed_version 0)
  if(names)
    set(listed_version ${toolkit_version})
  endif()
  list(TRANSFORM names REPLACE "^ T " "")
  list(REMOVE_DUPLICATES names)
  foreach(table ${ARGN})
    file(STRINGS "${table}" rows REGEX "^CUINT_")
    list(TRANSFORM rows REPLACE "^CUINT_STREAM_CALL\\((.*), (.*)\\)$" "\\1;\\1\\2")
    list(TRANSFORM rows REPLACE "^CUINT_.*\\(([^,]*).*\\)$" "\\1")
    list(REMOVE_ITEM names ${rows})
  endforeach()
  list(TRANSFORM names REPLACE "^(.+)$" "CUINT_OTHER_CALL(\\1, Unmodelled)\n")
  list(JOIN names "" rows)
  file(CONFIGURE OUTPUT "${output}" CONTENT
       "#define CUINT_LISTED_TOOLKIT ${listed_version}\n${rows}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

set(CUINT_CALL_TABLES "${CMAKE_CURRENT_LIST_DIR}/../runtime/intercept/Calls.def"
                      "${CMAKE_CURRENT_LIST_DIR}/../runtime/intercept/OtherCalls.def")
set(unclassed "${CMAKE_BINARY_DIR}/generated/UnclassedCalls.def")
cuint_list_unclassed_calls("${unclassed}" ${CUINT_CALL_TABLES})
list(APPEND CUINT_CALL_TABLES "${unclassed}")
include_directories("${CMAKE_BINARY_DIR}/generated")
