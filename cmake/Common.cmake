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

include("${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake")
