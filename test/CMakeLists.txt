find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# It has its own copy of SymbolName.cpp, since plain builds link it too.
add_library(stand-in OBJECT
  stand-in/DriverApi.cpp
  stand-in/Machine.cpp
  stand-in/RuntimeApi.cpp
  stand-in/Unsupported.cpp
  ../runtime/control/SymbolName.cpp)
target_include_directories(stand-in PRIVATE ../runtime)
target_include_directories(stand-in SYSTEM PRIVATE "${CUINT_CUDA_INCLUDE}")
set_target_properties(stand-in PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_subdirectory(runtime)
