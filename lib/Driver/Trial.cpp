#include "Trial.h"

#include "interruptify/Frontend/DeviceCompiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ThreadPool.h"

using namespace llvm;

namespace interruptify {
namespace {

unsigned numberBefore(StringRef Line, StringRef Words) {
  unsigned Number = 0;
  if (const size_t At = Line.find(Words); At != StringRef::npos)
    to_integer(Line.take_front(At).rsplit(' ').second, Number);
  return Number;
}

void readReport(StringRef Report, StringRef Ptx, unsigned Architecture,
                bool IsRelocatable, Usage &Into) {
  Resources *Kernel = nullptr;
  StringRef Symbol;
  StringRef Described;
  for (const StringRef Line : split(Report, '\n')) {
    if (Line.contains("Compiling entry function")) {
      Symbol = Line.split('\'').second.split('\'').first;
      Kernel = &Into[{Architecture, demangleKernel(Symbol)}];
      const auto [Head, Rest] =
          Ptx.split((".entry " + Symbol + "(").str()).second.split('{');
      const StringRef Body = Rest.split(".entry ").first.split(".func ").first;
      Kernel->CanBeLimited = !Head.contains(".maxnreg") &&
                             !(IsRelocatable && Body.contains("// callseq"));
      Body.split("__local_depot")
          .second.split('[')
          .second.consumeInteger(10, Kernel->ArrayBytes);
      Head.split(".maxntid ").second.consumeInteger(10, Kernel->MaxThreads);
    } else if (Line.contains("Function properties for")) {
      Described = Line.rsplit(' ').second;
    } else if (Kernel && Described == Symbol) {
      Kernel->Registers += numberBefore(Line, " registers");
      Kernel->StackBytes += numberBefore(Line, " bytes stack frame");
      Kernel->SpillBytes += numberBefore(Line, " bytes spill loads");
    }
  }
}

Expected<Usage> tryPass(const Installation &Home, const NvccCommand &Command,
                        const Pass &Reading, const std::string &File,
                        Strings Flags, const std::string &Stem) {
  const DeviceSteps &Steps = Command.Steps.at(Reading.Architecture);
  Flags.push_back("-I" + Home.IncludeDirectory);
  for (const Strings &Step :
       {preprocessingStep(Command, Reading, Flags, File, Stem),
        compilingStep(Steps, Stem)})
    if (Error Problem = runStep(Command, Step, Stem).takeError())
      return Problem;

  // For a virtual architecture, ptxas only checks the syntax.
  Strings Assemble = redirected(
      is_contained(Steps.Assembler, "-o")
          ? Steps.Assembler
          : Strings{"ptxas", "-arch=sm_" + utostr(Reading.Architecture / 10),
                    Command.Relocatable ? "-c" : "-m64", ".ptx", "-o", ""},
      Stem, ".ptx", ".cubin");
  Assemble.emplace_back("-v");
  Expected<std::string> Report = runStep(Command, Assemble, Stem);
  const auto Ptx = MemoryBuffer::getFile(Stem + ".ptx");
  Usage Found;
  if (Report && Ptx)
    readReport(*Report, (*Ptx)->getBuffer(), Reading.Architecture,
               Command.Relocatable, Found);
  // What the user's build does not assemble may not be PTX at all.
  if (!Report && !Steps.Assembler.empty())
    return Report.takeError();
  consumeError(Report.takeError());
  return Found;
}

} // namespace

Expected<Usage> tryCompiling(const Installation &Home,
                             const NvccCommand &Command,
                             const CudaSource &Source, const std::string &File,
                             const Strings &Flags,
                             const std::string &Directory) {
  std::map<unsigned, std::optional<Expected<Usage>>> Results;
  DefaultThreadPool Threads;
  for (const Pass &Reading : Source.Passes)
    if (Command.Steps.count(Reading.Architecture) != 0)
      if (const auto [Entry, IsNew] = Results.try_emplace(Reading.Architecture);
          IsNew)
        Threads.async([&, Result = &Entry->second] {
          Result->emplace(
              tryPass(Home, Command, Reading, File, Flags,
                      Directory + "/" + utostr(Reading.Architecture)));
        });
  Threads.wait();

  Usage All;
  std::string Complaint;
  for (std::optional<Expected<Usage>> &Result : make_second_range(Results)) {
    if (Result && *Result)
      All.merge(**Result);
    else if (Result)
      Complaint = toString(Result->takeError());
  }
  if (!Complaint.empty())
    return createStringError(Complaint);
  return All;
}

} // namespace interruptify
