# Settings shared by the whole project and by the runtime when it builds alone.
include_guard(GLOBAL)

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
file(REAL_PATH "${CUINT_NVCC}" nvcc_path)
cmake_path(GET nvcc_path PARENT_PATH nvcc_directory)
find_path(CUINT_CUDA_INCLUDE cuda_runtime_api.h REQUIRED
          HINTS "${nvcc_directory}/../include"
                "${nvcc_directory}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include"
                "${nvcc_directory}/../targets/sbsa-linux/include")
