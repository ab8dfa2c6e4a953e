# The runtime library's target is called cuint.
add_executable(cuint-tool
  CommandLine.cpp Compare.cpp Directory.cpp Events.cpp Inspect.cpp JobFiles.cpp Json.cpp
  Main.cpp Process.cpp Progress.cpp Rehearsal.cpp Report.cpp Runner.cpp
  Running.cpp Status.cpp Steer.cpp Stored.cpp Text.cpp Verdict.cpp)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(Threads REQUIRED)
# Of the runtime, the linker takes only the store and the files' history, which
# need no CUDA.
target_link_libraries(cuint-tool PRIVATE cuint CLI11::CLI11
                      nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# CLI11 is slow to compile, so other edits should not compile it again.
set_source_files_properties(CommandLine.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_compile_definitions(cuint-tool PRIVATE CUINT_VERSION="${CUINT_VERSION}")
# It mostly waits, and builds faster this way.
target_compile_options(cuint-tool PRIVATE -O1)
set_target_properties(cuint-tool PROPERTIES
  OUTPUT_NAME cuint
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin"
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  # An installation brings its own C++ library.
  INSTALL_RPATH "$ORIGIN/../lib/cuda-interruptify/lib")
install(TARGETS cuint-tool RUNTIME DESTINATION bin)
