# The folder that GCC is given with -B.
set(folder "${CMAKE_BINARY_DIR}/lib/cuda-interruptify/gcc")

add_executable(mark-scratch Flow.cpp Main.cpp Scratch.cpp)
# For Clang's libraries and the options that go with them.
target_link_libraries(mark-scratch PRIVATE interruptify)
set_target_properties(mark-scratch PROPERTIES
  UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${folder}")
add_dependencies(cuda-interruptify mark-scratch)

foreach(compiler cc1 cc1plus)
  configure_file(cc1.sh "${folder}/${compiler}" COPYONLY)
endforeach()
