/* The runtime's interface for C and C++; docs/marks.md explains marks. All of
 * it is optional. Without CUINT_DIR, only cuint_cancel_kernel and
 * cuint_progress do anything. With CUINT_DISABLE defined, the calls do nothing
 * and need no library. */
#ifndef CUINT_CUINT_H
#define CUINT_CUINT_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size,bugprone-macro-parentheses)
 */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef CUINT_DISABLE
#define CUINT_FUNCTION(declaration, nothing)                                   \
  static __inline__ __attribute__((unused)) declaration { nothing; }
#else
#define CUINT_FUNCTION(declaration, nothing) declaration;
#endif

/* Names host memory that one trip of the marked loop hands to the next. Call it
 * before the first mark, and use each name once. Pointers in it may lead into
 * device memory or named state, or to anything that it pointed to at the first
 * mark. In a piece of over 64 KiB, a pointer to host memory is recognised only
 * if it was one at the first mark. */
CUINT_FUNCTION(void cuint_state(const char *name, void *start, size_t size),
               ((void)name, (void)start, (void)size))

/* Marks the top of the main loop. A resumed run's first mark jumps to the saved
 * one, and then returns 1. It may wait for all queued GPU work. */
#define cuint_mark() cuint_mark_at(__FILE__, __LINE__)
CUINT_FUNCTION(int cuint_mark_at(const char *file, unsigned line),
               return ((void)file, (void)line, 0))

/* A promise that all host state which outlives a trip is named. It turns off
 * the check of that, for a loop that changes memory which does not matter. */
CUINT_FUNCTION(void cuint_assume_named(void), return)

/* A promise that no trip depends on what an earlier one left where checkpoints
 * cannot see: in a library, the device heap, a static local or a CUDA array.
 * That is untrue of a cuRAND host generator, unless each trip sets its offset.
 */
CUINT_FUNCTION(void cuint_assume_stateless(void), return)

/* 1 while a resumed run has yet to reach its checkpoint. Use it to skip side
 * effects, never GPU calls. A program that calls it sees to its own files: they
 * are not rolled back, and it gets no image. */
CUINT_FUNCTION(int cuint_is_catching_up(void), return 0)

/* These return at once, and any thread may call them. An interval of 0 seconds
 * turns periodic checkpoints off. A resumed run passes over the request that
 * stopped it. A stop that a program with marks asks for holds no image, so a
 * mark that returns 1 tells it of the new run. */
CUINT_FUNCTION(void cuint_request_snapshot(void), return)
CUINT_FUNCTION(void cuint_request_stop(void), return)
CUINT_FUNCTION(void cuint_set_interval(double seconds), (void)seconds)

/* Keeps the running kernel from starting more blocks. 1 if there was one.
 * Nothing more is saved until the next mark. In a program that is not
 * replayable a launch returns only when it has ended, so call this and the next
 * from another thread. */
CUINT_FUNCTION(int cuint_cancel_kernel(void), return 0)

/* The share of the running kernel's blocks that have started, from 0 to 1, or
 * -1 if no interruptible launch is running. */
CUINT_FUNCTION(double cuint_progress(void), return -1)

/* Adds memory that the runtime did not see being allocated, as by cuMemAlloc.
 * A part stands for its whole allocation, and the program is no longer
 * replayable. Host memory becomes named state. */
CUINT_FUNCTION(void cuint_include_memory(void *start, size_t size),
               ((void)start, (void)size))

typedef enum cuint_exclusion {
  /* Each trip writes it before it reads it, or no trip changes it. */
  CUINT_AT_MARKS = 1,
  /* It may lose its contents at any moment, even within a launch. */
  CUINT_DISPOSABLE = 2
} cuint_exclusion;

/* Leaves memory out of checkpoints, until it is freed. That is done in whole
 * pieces of 1 MiB, counted from the start of its allocation. Device memory that
 * is left out at marks makes the program not replayable. Ordinary host memory
 * is left out of the check for unnamed state. */
CUINT_FUNCTION(void cuint_exclude_memory(const void *start, size_t size,
                                         cuint_exclusion when),
               ((void)start, (void)size, (void)when))

/* A job's snapshots are numbered from 1, across its runs. */
typedef void (*cuint_callback)(unsigned long long snapshot, void *data);

/* The first is called before each snapshot, with the GPU idle, and the second
 * once that snapshot is on the disk. Null removes a callback. Keep your files
 * of the last two durable snapshots, since a damaged checkpoint falls back by
 * one. With the second callback, the GPU waits for the disk at each save.
 *
 * A callback may run on the runtime's thread. The program's GPU calls wait for
 * it, so it must not take a lock that is held across one. It may copy from the
 * GPU, but must not launch, mark or name state. The files that it opens are not
 * rolled back. */
CUINT_FUNCTION(void cuint_on_snapshot(cuint_callback callback, void *data),
               ((void)callback, (void)data))
CUINT_FUNCTION(void cuint_on_durable(cuint_callback callback, void *data),
               ((void)callback, (void)data))

/* The snapshot that this run resumes from, or 0. A replay repeats the host's
 * work up to there, so load that snapshot's file only once it has caught up. */
CUINT_FUNCTION(unsigned long long cuint_resumed_snapshot(void), return 0)

#undef CUINT_FUNCTION

/* The rest is for the tool, which has each mark list the variables in scope. */

typedef enum cuint_local_use {
  /* The code after the mark sets it before it reads it. */
  CUINT_DEAD,
  /* It is read, but what it points to is set first. */
  CUINT_LEADS_TO_SCRATCH,
  CUINT_LIVE
} cuint_local_use;

typedef struct cuint_local {
  const char *name;
  const void *start;
  size_t size;
  cuint_local_use use;
} cuint_local;

#ifndef CUINT_DISABLE
/* A null name ends the locals. The stack of the function's callers begins at
 * callers. The function clears *entered each time that it is called. */
int cuint_mark_with(const cuint_local *locals, const void *callers,
                    char *entered, const char *file, unsigned line);
#endif

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size,bugprone-macro-parentheses)
 */

#endif /* CUINT_CUINT_H */
