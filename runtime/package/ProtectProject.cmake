# Protects every target of a project, with no edits to it:
#
#   cmake -DCMAKE_PROJECT_INCLUDE=PREFIX/lib/cmake/CudaInterruptify/ProtectProject.cmake
#
# -DCUDA_INTERRUPTIFY_OPTIONS="--exclude=NAME ..." gives the tool's options.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/CudaInterruptifyConfig.cmake")
if(NOT TARGET CudaInterruptify::runtime)
  message(FATAL_ERROR "cuda-interruptify: ${CudaInterruptify_NOT_FOUND_MESSAGE}")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.19...3.25)

set(CUDA_INTERRUPTIFY_OPTIONS "" CACHE STRING
    "Options for cuda-interruptify, such as --exclude=NAME")

function(_cuint_options result)
  list(JOIN CUDA_INTERRUPTIFY_OPTIONS " " text)
  separate_arguments(options UNIX_COMMAND "${text}")
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

# The old FindCUDA module has no launchers, and takes nvcc as one path. This runs
# inside it, once it has found its nvcc, and hides that behind a script.
function(_cuint_replace_nvcc variable access)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/cuda-interruptify")
  string(FIND "${CUDA_NVCC_EXECUTABLE}" "${folder}" at)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT CUDA_NVCC_EXECUTABLE OR at EQUAL 0)
    return()
  endif()
  _cuint_find_tool(tool)
  _cuint_options(options)
  set(words "${tool}" ${options} "${CUDA_NVCC_EXECUTABLE}")
  list(TRANSFORM words REPLACE "'" "'\\\\''")
  list(JOIN words "' '" command)
  string(MD5 name "${command}")
  set(script "${folder}/${name}/nvcc")
  file(WRITE "${script}" "#!/bin/sh\nexec '${command}' \"$@\"\n")
  file(CHMOD "${script}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(CUDA_NVCC_EXECUTABLE "${script}" PARENT_SCOPE)
endfunction()

function(_cuint_protect_directory directory)
  _cuint_options(options)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    _cuint_compiles(${target} compiles)
    if(compiles)
      get_target_property(done ${target} _cuint_protected)
      if(NOT done)
        # The project's exported targets stay as they were.
        _cuint_protect(${target} "$<BUILD_INTERFACE:CudaInterruptify::runtime>"
                       ${options})
      endif()
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _cuint_protect_directory("${child}")
  endforeach()
endfunction()

variable_watch(CUDA_VERSION_STRING _cuint_replace_nvcc)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
               CALL _cuint_protect_directory "${CMAKE_SOURCE_DIR}")
cmake_policy(POP)
