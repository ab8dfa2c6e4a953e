file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(interruptify STATIC ${sources})
# Clang's headers take most of a file's time to compile and to lint, so the files
# that need them are compiled in a few groups.
set_target_properties(interruptify PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(group_sources name folder)
  list(TRANSFORM ARGN REPLACE ".+" "${folder}/\\0.cpp")
  file(GLOB files ${ARGN})
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${name})
endfunction()
group_sources(waits Analysis Access CallGraph Host/* Walk)
group_sources(waits Analysis/Verdict Atomics Effects Influence Library Progress
              Retry Ticket Waits)
group_sources(plans Analysis Facts Inventory PassPlan Reach SourceMap Record/*
              Verdict/Coverage Verdict/CrossCheck)
group_sources(safepoints Analysis/Safepoints *)
group_sources(parsing Frontend CompilerIdentity LambdaTraits Numbering Parse
              Recorders Repairs Respelling Sides Variation)
group_sources(commands Frontend ClangFlags Database DeviceCompiler Guarded
              HostCompiler NvccCommand NvccReading Places Preamble Process)
group_sources(driver Driver *)
group_sources(text Rewrite Records Safepoints Text Tree)

# From the runtime come only the record's constants and the list of calls.
target_include_directories(interruptify PUBLIC ../include
                           PRIVATE ../runtime ../runtime/include)
target_include_directories(interruptify SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
find_package(Threads REQUIRED GLOBAL)
target_link_libraries(interruptify PUBLIC "${CUINT_CLANG_LIBRARY}" LLVM
                                          Threads::Threads)
# GCC reports these inside LLVM's inlined headers.
target_compile_options(interruptify PUBLIC
  $<$<CXX_COMPILER_ID:GNU>:-Wno-nonnull -Wno-maybe-uninitialized>
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
# Nearly all of the tool's time is spent in Clang and nvcc, so more would only
# slow its own build.
target_compile_options(interruptify PUBLIC $<$<CONFIG:Release>:-O1>)
