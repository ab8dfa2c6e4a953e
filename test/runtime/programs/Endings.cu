// Programs whose host code prints, forks and exits in ways that the runtime
// must not disturb. Each has stop points from 0 to 99.
#include "Harness.cuh"

#include "Endings.cuh"

#include <iostream>
#include <stdio_ext.h>
#include <sys/wait.h>

/// Drive gives each step's input.
static Word compute(Word (*Drive)(int Step) = [](int) { return Word{1}; }) {
  Word *Value = deviceZeros(1), Result = 0;
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    stir<<<1, 1>>>(Value, Drive(Step));
    CHECK(cudaMemcpy(&Result, Value, sizeof Result, cudaMemcpyDefault));
  }
  return Result;
}

static void print(Word) { std::printf("%llx\n", compute()); }

/// A handler of this kind does not show in the signal mask.
static void exitInHandler(Word) {
  struct sigaction Action{};
  Action.sa_handler = [](int) { std::exit(0); };
  Action.sa_flags = SA_NODEFER;
  sigaction(SIGINT, &Action, nullptr);
  print(0);
}

static bool DiesLate = false;

__attribute__((destructor)) static void lastWords() {
  if (DiesLate)
    std::raise(SIGKILL);
}

static void killedInDestructor(Word) {
  print(0);
  DiesLate = true;
}

static void unsyncedStream(Word) {
  std::ios::sync_with_stdio(false);
  std::cout << compute() << '\n';
}

static void mutedStream(Word) {
  std::cout.setstate(std::ios::badbit);
  print(0);
}

/// Exits with more in a buffer than a pipe will take.
static void endsStuck(Word Status) {
  static char Buffer[1 << 20];
  FILE *Second = fdopen(dup(STDOUT_FILENO), "w");
  std::setvbuf(Second, Buffer, _IOFBF, sizeof Buffer);
  std::fprintf(Second, "%500000llu\n", compute());
  std::fputs("exiting\n", stderr);
  std::exit(static_cast<int>(Status));
}

/// Prints how many bytes were still in its buffer after a pause.
static void buffered(Word) {
  std::printf("%llx\n", compute());
  nap(300);
  std::printf("%zu\n", __fpending(stdout));
}

static void largeBuffer(Word) {
  static char Buffer[1 << 20];
  std::setvbuf(stdout, Buffer, _IOFBF, sizeof Buffer);
  std::printf("%500000d\n", 0);
  print(0);
}

static void killsChildren(Word) {
  compute();
  int Survivors = 0;
  for (int Count = 0; Count < 20; ++Count) {
    const pid_t Child = fork();
    if (Child == 0) {
      nap(2000);
      _exit(0);
    }
    int Status = 0;
    kill(Child, SIGTERM);
    waitpid(Child, &Status, 0);
    Survivors += WIFEXITED(Status);
  }
  std::printf("%d\n", Survivors);
}

/// Before the GPU is used, at step 10 by exiting, or at step 10 with another
/// input, it reacts at once to a stop's signal.
static void reactsToSignal(Word When) {
  static Word Chosen;
  Chosen = When;
  if (When == 0) {
    std::raise(SIGTERM);
    std::exit(1);
  }
  compute([](int Step) -> Word {
    if (Step != 10 || !std::getenv("REACT"))
      return 1;
    std::raise(SIGTERM);
    if (Chosen == 1)
      std::exit(1);
    return 2;
  });
}

int main(int Count, char **Words) {
  return runScenario({{"print", print},
                      {"exit-in-handler", exitInHandler},
                      {"killed-in-destructor", killedInDestructor},
                      {"unsynced-stream", unsyncedStream},
                      {"muted-stream", mutedStream},
                      {"ends-stuck", endsStuck},
                      {"buffered", buffered},
                      {"large-buffer", largeBuffer},
                      {"kills-children", killsChildren},
                      {"reacts-to-signal", reactsToSignal}},
                     Count, Words);
}
