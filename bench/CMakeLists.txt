set(folder "${CMAKE_BINARY_DIR}/gpu-tests/bench")
configure_file(run.py "${folder}/run.py" COPYONLY)
cuint_add_program("${folder}/Tally" Tally.cu WITH_PLAIN)
cuint_add_program("${folder}/Steps" Steps.cu WITH_PLAIN)
