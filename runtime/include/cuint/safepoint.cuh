// The macros that the rewriter inserts for safepoints. They are valid C++11,
// and empty but in device code, so all other readers see the user's text.
//
// Each loop and join has a position. A resumed thread runs the kernel from its
// start, and passes over each statement that has an effect, reads memory, or
// reads a variable that is not yet right. So constants, references, lambdas and
// groups are rebuilt, and the compiler still knows them. At its position it
// restores what is live and was passed over or changed by the loop. That is
// decided field by field, through calls: a cuRAND state's key stays a constant,
// which saves 26 registers in a typical sampler.
//
// A loop whose every trip counts towards a fixed bound is cut into strips, with
// the test between them. If the cost of a trip is known, strips have a fixed
// length of about a millisecond; then the compiler may unroll them, and
// rounding cannot depend on timing. Otherwise the clock sets their length, and
// they are not unrolled. A loop with quick trips and no count runs in bursts,
// with the test between them. Other loops count down on each trip, at most 256
// between looks at the clock, and restore their reals within the test, where no
// product can fuse across it.
//
// A statement with a call has a position too. Each function on the way has its
// own part of the frame, and reads its position there when it is entered. A
// thread that stops returns through its callers, and each saves its variables.
//
// A stop first turns new blocks away, and half a millisecond later asks running
// ones to suspend themselves. Each claims a slot in a table that has room for
// twice the blocks that can be resident, whatever the grid. The runtime marks
// those blocks as suspended in the mask; they always run in the next round,
// which reads one table and fills another. The first is allocated for each
// supervised launch, and given back after it if it is over 16 MiB. Without room
// for it, a stop waits for whole blocks, with a warning.
#ifndef CUINT_SAFEPOINT_CUH
#define CUINT_SAFEPOINT_CUH

// clang-format off
#if defined(__CUDA_ARCH__) && !defined(CUINT_ANALYSIS) && !defined(CUINT_CROSS_CHECK)

#include "state.cuh"

#define CUINT_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define CUINT_TYPE(Name) typename ::cuint::Plain<decltype(Name)>::Type

// What a thread does once it has saved itself. Join is a position. The kinds
// are 0 alone, 1 joined and 2 together.
#define CUINT_IN_STEP_0 false
#define CUINT_THEN_0(Join) return cuint_nothing();
#define CUINT_IN_STEP_1 false
#define CUINT_THEN_1(Join) cuint_stopped = true; goto cuint_join_##Join;
#define CUINT_IN_STEP_2 true
#define CUINT_THEN_2(Join) cuint_frames::finishBlock(); return cuint_nothing();

// Among, Early and Late are lists in parentheses: the variables that pointers
// may lead to, and the two parts of the state.
#define CUINT_STOP(Position, Kind, Join, Among, Early, Late) \
  if (char *const cuint_slot = ::cuint::askToStop<CUINT_IN_STEP_##Kind>()) { \
    cuint_frames::begin(cuint_slot, Position).among Among \
        .template copy<::cuint::Save> Early.template copy<::cuint::Save> Late; \
    CUINT_THEN_##Kind(Join) \
  }
#define CUINT_TEST(Position, Kind, Join, Among, Early, Late) ({ \
  if (cuint_pace.isDue()) { \
    if (::cuint::isAny Late && cuint_pace.mustRestore()) { \
      cuint_frames::saved().among Among \
          .template copy<::cuint::PassOver> Early.template copy<::cuint::Restore> Late; \
    } else if (cuint_pace.restart<CUINT_IN_STEP_##Kind>()) { \
      CUINT_STOP(Position, Kind, Join, Among, Early, Late) \
    } \
  } })

/// cuint_at is the position that a resumed thread is heading for, and 0 from
/// there on.
#define CUINT_FRAME(Nothing, ...) \
  typedef Nothing cuint_nothing; \
  typedef ::cuint::Frames<__VA_ARGS__> cuint_frames; \
  bool cuint_stopped __attribute__((unused)) = false;
#define CUINT_GATE_AND_FRAME(Shared, ...) \
  enum { cuint_has_gate = 1 }; \
  CUINT_FRAME(void, Shared, __VA_ARGS__) \
  unsigned cuint_at = 0; \
  if (!::cuint::admit<Shared>(cuint_at)) { return; }

/// The same for a function that a kernel calls. A thread that stops in it returns
/// a value of the type Nothing. Here and after a call, the gate is tested apart
/// from the rest, or an unarmed thread would issue 60 instructions more.
#define CUINT_SP_CALLEE(...) CUINT_FRAME(__VA_ARGS__) unsigned cuint_at = ::cuint::isArmedForSafepoints() ? cuint_frames::position() : 0;

/// Before a statement with a call in which a thread can stop, and after that
/// call. A stopped thread saves each function's variables on its way out.
#define CUINT_SP_CALL(Position, Among, Live) \
  if (cuint_at == Position) { cuint_frames::saved().among Among.template copy<::cuint::Restore> Live; }
#define CUINT_SP_RETURNED(Position, Kind, Join, Among, Live, Late) cuint_at = 0; \
  if (::cuint::isArmed()) { if (char *const cuint_slot = ::cuint::slotIfStopped()) { \
    cuint_frames::begin(cuint_slot, Position).among Among.template copy<::cuint::Save> Live; \
    CUINT_THEN_##Kind(Join) \
  } }
/// Around a call that is only a part of its statement.
#define CUINT_SP_RESULT ({ auto cuint_result =
#define CUINT_SP_END_RESULT(...) ; CUINT_SP_RETURNED(__VA_ARGS__) cuint_result; })
#define CUINT_SP_NO_RESULT ({
#define CUINT_SP_END_NO_RESULT(...) ; CUINT_SP_RETURNED(__VA_ARGS__) })
/// Around a call that initialises a variable.
#define CUINT_SP_VALUE_UPTO(Last) cuint_at > Last ? ::cuint::AnyBlank() : ::cuint::copyOf((

/// Statements that a thread passes over unless its position is among them.
#define CUINT_SP_UPTO(Last) { if (cuint_at <= Last) {
#define CUINT_SP_END } }

/// Around the condition of an if. Last is the last position in its first arm.
#define CUINT_SP_BRANCH(Last) cuint_at ? cuint_at <= Last : static_cast<bool>((
#define CUINT_SP_EFFECT cuint_at ? void() : static_cast<void>((
#define CUINT_SP_CLOSE ))

/// These keep a resumed thread from running an initialiser.
#define CUINT_SP_VALUE cuint_at ? ::cuint::AnyBlank() : ::cuint::copyOf((
#define CUINT_SP_LIST(Name) cuint_at ? ::cuint::blank<CUINT_TYPE(Name)>() : CUINT_TYPE(Name)
#define CUINT_SP_CONVERT(Name) cuint_at ? ::cuint::blank<CUINT_TYPE(Name)>() : ::cuint::copyOf<CUINT_TYPE(Name)>((
#define CUINT_SP_BUILD(Name) = CUINT_SP_LIST(Name)
#define CUINT_SP_DEFAULT(Name) = CUINT_SP_LIST(Name)()
#define CUINT_SP_BIND(Number, Among) *(cuint_at ? ::cuint::AnyPointer{cuint_frames::saved().among Among.pointer(Number)} : ::cuint::pointerTo(

/// These make the user's loop header that of a block which runs once. The loop
/// proper starts again within it, after the restore.
#define CUINT_SP_FOR ;) {
#define CUINT_SP_WHILE true) {
#define CUINT_SP_DO {

/// Early are restored here. If Late, others are at the first test.
#define CUINT_SP_ENTER(Among, Early, Late) ::cuint::Pace cuint_pace __attribute__((unused))(Late && cuint_at != 0); \
  if (cuint_at != 0) { cuint_frames::saved().among Among.template copy<::cuint::Restore> Early; } \
  cuint_at = 0;
#define CUINT_SP_UNROLL(...) CUINT_PRAGMA(unroll __VA_ARGS__)

/// A test on each trip.
#define CUINT_SP_EACH_FOR(...) for (; CUINT_TEST(__VA_ARGS__),
#define CUINT_SP_EACH_FOREVER(...) CUINT_SP_EACH_FOR(__VA_ARGS__) true
#define CUINT_SP_EACH_WHILE(...) while (CUINT_TEST(__VA_ARGS__),
#define CUINT_SP_EACH_BODY(...) if (CUINT_TEST(__VA_ARGS__), false) { } else
#define CUINT_SP_EACH_DO(...) do CUINT_SP_EACH_BODY(__VA_ARGS__)

/// A test between strips, whose length the clock decides if Trips is 0. The
/// user's condition becomes a dead arm. The + promotes a bit-field as Op does.
#define CUINT_SP_STRIPS(Index, Op, Bound, Step, Trips, Position, Kind, ...) \
  for (; Index Op Bound; ({ \
    if (Index Op Bound && (Trips != 0 || cuint_pace.restart<CUINT_IN_STEP_##Kind>())) { \
      CUINT_STOP(Position, Kind, __VA_ARGS__) \
    } })) { \
    const auto cuint_end = ::cuint::endOfStrip<(0 Op 1), (0 Op 0)>( \
        Index, +Bound, Step, Trips != 0 ? ::cuint::stripLength(Trips) : cuint_pace.trips()); \
    bool cuint_broke = true;
#define CUINT_IN_STRIP(Index, Op) \
  ::cuint::always() ? Index Op cuint_end || ::cuint::clear(cuint_broke) :
#define CUINT_SP_STRIP_FOR(Index, Op) for (; CUINT_IN_STRIP(Index, Op)
#define CUINT_SP_STRIP_WHILE(Index, Op) while (CUINT_IN_STRIP(Index, Op)
#define CUINT_SP_END_STRIPS if (cuint_broke) { break; } }
#define CUINT_SP_END_LOOP if (::cuint::always()) { break; } }
#define CUINT_SP_END_DO } while (false);
#define CUINT_SP_END_BLOCK }

/// A test between bursts of that many trips. It falls where one on each trip would.
#define CUINT_SP_BURSTS(Trips, ...) CUINT_SP_UNROLL(1) for (; CUINT_TEST(__VA_ARGS__), true;) { \
  int cuint_left = Trips; \
  bool cuint_broke = true;
#define CUINT_SP_BURST_FOREVER for (; (cuint_left-- != 0 || ::cuint::clear(cuint_broke))
#define CUINT_SP_BURST_FOR CUINT_SP_BURST_FOREVER &&
#define CUINT_SP_BURST_WHILE while ((cuint_left-- != 0 || ::cuint::clear(cuint_broke)) &&
#define CUINT_SP_BURST_DO do
#define CUINT_SP_CONDITION static_cast<bool>((
#define CUINT_SP_AND_IN_BURST )) && (--cuint_left != 0 || ::cuint::clear(cuint_broke))

/// Ends an UPTO. No thread passes while another of its block has stopped.
#define CUINT_SP_JOIN(Position, Among, Live) } if (cuint_at == Position) { cuint_frames::saved().among Among.template copy<::cuint::Restore> Live; cuint_at = 0; } \
  if (cuint_at == 0) { cuint_join_##Position: \
  if (::cuint::isArmed() && __syncthreads_or(cuint_stopped)) { \
  if (!cuint_stopped) { cuint_frames::begin(::cuint::slotOfBlock<true>(), Position).among Among.template copy<::cuint::Save> Live; } \
  cuint_frames::finishBlock(); return cuint_nothing(); } } }

/// Keeps the kernel's occupancy.
#define CUINT_SP_REGISTERS(...) __maxnreg__((__VA_ARGS__))
#define CUINT_SP_BLOCKS(...) , (__VA_ARGS__)

#else

#define CUINT_GATE_AND_FRAME(...)
#define CUINT_SP_CALLEE(...)
#define CUINT_SP_CALL(...)
#define CUINT_SP_RETURNED(...)
#define CUINT_SP_RESULT
#define CUINT_SP_END_RESULT(...)
#define CUINT_SP_NO_RESULT
#define CUINT_SP_END_NO_RESULT(...)
#define CUINT_SP_VALUE_UPTO(...)
#define CUINT_SP_UPTO(...)
#define CUINT_SP_END
#define CUINT_SP_BRANCH(...)
#define CUINT_SP_EFFECT
#define CUINT_SP_CLOSE
#define CUINT_SP_VALUE
#define CUINT_SP_LIST(...)
#define CUINT_SP_CONVERT(...)
#define CUINT_SP_BUILD(...)
#define CUINT_SP_DEFAULT(...)
#define CUINT_SP_BIND(...)
#define CUINT_SP_FOR
#define CUINT_SP_WHILE
#define CUINT_SP_DO
#define CUINT_SP_ENTER(...)
#define CUINT_SP_UNROLL(...)
#define CUINT_SP_EACH_FOR(...)
#define CUINT_SP_EACH_FOREVER(...)
#define CUINT_SP_EACH_WHILE(...)
#define CUINT_SP_EACH_BODY(...)
#define CUINT_SP_EACH_DO(...)
#define CUINT_SP_STRIPS(...)
#define CUINT_SP_STRIP_FOR(...)
#define CUINT_SP_STRIP_WHILE(...)
#define CUINT_SP_END_STRIPS
#define CUINT_SP_END_LOOP
#define CUINT_SP_END_DO
#define CUINT_SP_END_BLOCK
#define CUINT_SP_BURSTS(...)
#define CUINT_SP_BURST_FOREVER
#define CUINT_SP_BURST_FOR
#define CUINT_SP_BURST_WHILE
#define CUINT_SP_BURST_DO
#define CUINT_SP_CONDITION
#define CUINT_SP_AND_IN_BURST
#define CUINT_SP_JOIN(...)
#define CUINT_SP_REGISTERS(...)
#define CUINT_SP_BLOCKS(...)

#endif
// clang-format on

#endif // CUINT_SAFEPOINT_CUH
