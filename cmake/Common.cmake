# Settings shared by the whole project and by the runtime when it builds alone.
include_guard(GLOBAL)

set(CUINT_VERSION 0.7.0)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

option(CUINT_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${CUINT_WERROR}>:-Werror>)

# Only the toolkit's compiler and headers are needed: nvcc links the programs.
find_program(CUINT_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin
             PATHS /usr/local/cuda REQUIRED)
# nvcc may be a script that is nowhere near its toolkit, so ask it.
execute_process(COMMAND "${CUINT_NVCC}" --dryrun -c any.cu ERROR_VARIABLE steps)
string(REGEX MATCH "INCLUDES=\"-I([^\"]*)" includes "${steps}")
find_path(CUINT_CUDA_INCLUDE cuda_runtime_api.h REQUIRED HINTS "${CMAKE_MATCH_1}")
