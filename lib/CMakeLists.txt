add_library(interruptify STATIC
  Analysis/Access.cpp
  Analysis/Analyse.cpp
  Analysis/Atomics.cpp
  Analysis/CallGraph.cpp
  Analysis/Captures.cpp
  Analysis/CodeAddresses.cpp
  Analysis/CodeHash.cpp
  Analysis/Coverage.cpp
  Analysis/CrossCheck.cpp
  Analysis/Effects.cpp
  Analysis/Facts.cpp
  Analysis/FieldUse.cpp
  Analysis/Finding.cpp
  Analysis/Influence.cpp
  Analysis/Inventory.cpp
  Analysis/Layout.cpp
  Analysis/Library.cpp
  Analysis/PassPlan.cpp
  Analysis/Progress.cpp
  Analysis/Reach.cpp
  Analysis/Retry.cpp
  Analysis/Safepoints/Conduct.cpp
  Analysis/Safepoints/FrameLayout.cpp
  Analysis/Safepoints/Initialisers.cpp
  Analysis/Safepoints/KernelText.cpp
  Analysis/Safepoints/Liveness.cpp
  Analysis/Safepoints/LoopForm.cpp
  Analysis/Safepoints/Merge.cpp
  Analysis/Safepoints/Outline.cpp
  Analysis/Safepoints/Placement.cpp
  Analysis/Safepoints/Pointers.cpp
  Analysis/Safepoints/Purity.cpp
  Analysis/Safepoints/Route.cpp
  Analysis/Safepoints/Scope.cpp
  Analysis/Safepoints/Selection.cpp
  Analysis/Safepoints/Trips.cpp
  Analysis/Safepoints/Uniformity.cpp
  Analysis/Safepoints/Uses.cpp
  Analysis/Settle.cpp
  Analysis/SourceMap.cpp
  Analysis/Ticket.cpp
  Analysis/Waits.cpp
  Analysis/Walk.cpp
  Driver/Depfile.cpp
  Driver/Flags.cpp
  Driver/HostStandIn.cpp
  Driver/Inputs.cpp
  Driver/Notice.cpp
  Driver/Occupancy.cpp
  Driver/StandIn.cpp
  Driver/Toolkit.cpp
  Driver/Trial.cpp
  Frontend/ClangFlags.cpp
  Frontend/Database.cpp
  Frontend/DeviceCompiler.cpp
  Frontend/Disguise.cpp
  Frontend/Guarded.cpp
  Frontend/HostCompiler.cpp
  Frontend/LambdaTraits.cpp
  Frontend/Numbering.cpp
  Frontend/NvccCommand.cpp
  Frontend/NvccReading.cpp
  Frontend/Parse.cpp
  Frontend/Places.cpp
  Frontend/Preamble.cpp
  Frontend/Process.cpp
  Frontend/Recorders.cpp
  Frontend/Repairs.cpp
  Frontend/Respelling.cpp
  Frontend/Sides.cpp
  Frontend/Variation.cpp
  Rewrite/Records.cpp
  Rewrite/Safepoints.cpp
  Rewrite/Text.cpp
  Rewrite/Tree.cpp
  Rewrite/Write.cpp)
# Clang's headers take most of a file's time to compile and to lint, so the files
# that need them are compiled in a few groups.
set_target_properties(interruptify PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(group_sources name folder)
  list(TRANSFORM ARGN REPLACE ".+" "${folder}/\\0.cpp")
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${name})
endfunction()
group_sources(waits Analysis Access Atomics CallGraph Effects Influence Library
              Progress Retry Ticket Waits Walk)
group_sources(plans Analysis Captures CodeAddresses CodeHash Coverage CrossCheck
              Facts FieldUse Inventory Layout PassPlan Reach SourceMap)
group_sources(safepoints Analysis/Safepoints Conduct FrameLayout Initialisers
              KernelText Liveness LoopForm Merge Outline Placement Pointers
              Purity Route Scope Selection Trips Uniformity Uses)
group_sources(parsing Frontend Disguise LambdaTraits Numbering Parse Recorders
              Repairs Respelling Sides Variation)
group_sources(commands Frontend ClangFlags Database DeviceCompiler Guarded
              HostCompiler NvccCommand NvccReading Places Preamble Process)
group_sources(driver Driver Depfile Flags HostStandIn Inputs Notice
              Occupancy StandIn Toolkit Trial)
group_sources(text Rewrite Records Safepoints Text Tree)

# From the runtime come only the record's constants and the list of calls.
target_include_directories(interruptify PUBLIC ../include
                           PRIVATE ../runtime ../runtime/include)
target_include_directories(interruptify SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(interruptify PUBLIC "${CUINT_CLANG_LIBRARY}" LLVM)
# GCC reports these inside LLVM's inlined headers.
target_compile_options(interruptify PUBLIC
  $<$<CXX_COMPILER_ID:GNU>:-Wno-nonnull -Wno-maybe-uninitialized>
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
