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

set(_cuint_scripts "${CMAKE_BINARY_DIR}/CMakeFiles/cuda-interruptify" CACHE INTERNAL "")

# Hides nvcc behind a script called ROOT/bin/nvcc, and gives ROOT. That depends
# on the tool's options.
function(_cuint_write_nvcc nvcc result)
  _cuint_find_tool(tool)
  _cuint_options(options)
  set(words "${tool}" ${options} "${nvcc}")
  list(TRANSFORM words REPLACE "'" "'\\\\''")
  list(JOIN words "' '" command)
  string(MD5 name "${command}")
  set(script "${_cuint_scripts}/${name}/bin/nvcc")
  file(WRITE "${script}" "#!/bin/sh\nexec '${command}' \"$@\"\n")
  file(CHMOD "${script}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(${result} "${_cuint_scripts}/${name}" PARENT_SCOPE)
  set_property(GLOBAL PROPERTY _cuint_replaced_nvcc TRUE)
endfunction()

# Kokkos compiles CUDA as C++, through a script that runs $CUDA_ROOT/bin/nvcc.
function(_cuint_enter_kokkos target directory)
  get_property(rule TARGET ${target} PROPERTY RULE_LAUNCH_COMPILE)
  get_directory_property(compiler DIRECTORY "${directory}" DEFINITION CMAKE_CXX_COMPILER)
  while(directory AND NOT rule)
    get_property(rule DIRECTORY "${directory}" PROPERTY RULE_LAUNCH_COMPILE)
    get_directory_property(directory DIRECTORY "${directory}" PARENT_DIRECTORY)
  endwhile()
  if(NOT rule)
    get_property(rule GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
  endif()
  if(NOT "${rule} ${compiler}" MATCHES "nvcc_wrapper")
    return()
  endif()
  set(nvcc nvcc)
  if(DEFINED ENV{CUDA_ROOT})
    set(nvcc "$ENV{CUDA_ROOT}/bin/nvcc")
  endif()
  _cuint_write_nvcc("${nvcc}" root)
  string(REPLACE "'" "'\\''" quoted "${root}")
  set_property(TARGET ${target} PROPERTY RULE_LAUNCH_COMPILE "env 'CUDA_ROOT=${quoted}' ${rule}")
  # Makefiles rebuild only for a new flag.
  get_filename_component(name "${root}" NAME)
  target_compile_definitions(${target} PRIVATE "CUINT_NVCC_${name}")
endfunction()

# The old FindCUDA module has no launchers, and takes nvcc as one path. This runs
# inside it, once it has found its nvcc.
function(_cuint_replace_nvcc variable access)
  string(FIND "${CUDA_NVCC_EXECUTABLE}" "${_cuint_scripts}" at)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT CUDA_NVCC_EXECUTABLE OR at EQUAL 0)
    return()
  endif()
  _cuint_write_nvcc("${CUDA_NVCC_EXECUTABLE}" root)
  set(CUDA_NVCC_EXECUTABLE "${root}/bin/nvcc" PARENT_SCOPE)
endfunction()

function(_cuint_warn_if_idle)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  get_property(replaced GLOBAL PROPERTY _cuint_replaced_nvcc)
  if(NOT "CUDA" IN_LIST languages AND NOT replaced)
    message(WARNING "cuda-interruptify: no kernel will be rewritten, since this "
                    "project uses neither CUDA, FindCUDA nor Kokkos. If a "
                    "script of its runs nvcc, put a link called nvcc to "
                    "cuda-interruptify first on PATH.")
  endif()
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
      _cuint_enter_kokkos(${target} "${directory}")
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
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _cuint_warn_if_idle)
cmake_policy(POP)
