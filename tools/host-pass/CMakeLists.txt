# The folder that GCC is given with -B.
set(folder "${CMAKE_BINARY_DIR}/lib/cuda-interruptify/gcc")

add_executable(host-pass Liveness.cpp Main.cpp Marks.cpp Outputs.cpp Unnamed.cpp)
target_link_libraries(host-pass PRIVATE interruptify)
set_target_properties(host-pass PROPERTIES
  UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${folder}")
add_dependencies(cuda-interruptify host-pass)

foreach(compiler cc1 cc1plus)
  configure_file(cc1.sh "${folder}/${compiler}" COPYONLY)
endforeach()
