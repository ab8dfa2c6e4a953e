#include "interruptify/Frontend/DeviceCompiler.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace interruptify {

// No shell is involved: env only sets the scene.
Expected<std::string> runStep(const NvccCommand &Command, Strings Words,
                              const std::string &Stem) {
  for (StringRef Setting : Command.Environment)
    if (StringRef Program = Words.front();
        Setting.consume_front("CICC_PATH=") &&
        Program.consume_front("$CICC_PATH"))
      Words.front() = (Setting + Program).str();
  Strings Whole{"env"};
  if (!Command.Directory.empty())
    Whole.push_back("--chdir=" + Command.Directory);
  append_range(Whole, Command.Environment);
  // cicc leaves temporary files behind when it fails.
  Whole.push_back("TMPDIR=" + sys::path::parent_path(Stem).str());
  // env would take a path with an equals sign for a setting.
  Whole.insert(Whole.end(), {"nice", "-n", "0"});
  append_range(Whole, Words);
  Expected<ProcessResult> Run = runProcess(Whole, Capture::Everything);
  if (!Run)
    return Run.takeError();
  if (Run->Status == 0)
    return std::move(Run->Output);
  return createStringError(Run->Output);
}

Strings redirected(const Strings &Step, const std::string &Stem, StringRef From,
                   StringRef To) {
  Strings Words = Step;
  for (size_t Index = 1; Index < Words.size(); ++Index) {
    const StringRef Option = Step[Index - 1];
    if (Option == "-o")
      Words[Index] = Stem + To.str();
    else if (Option == "-olto" || (Option.ends_with("_file_name") &&
                                   !Option.starts_with("--orig_src")))
      Words[Index] = Stem + Option.str();
    else if (StringRef(Words[Index]).ends_with(From))
      Words[Index] = Stem + From.str();
  }
  return Words;
}

Strings preprocessingStep(const NvccCommand &Command, const Pass &Reading,
                          const Strings &Flags, const std::string &File,
                          const std::string &Stem) {
  Strings Words{Command.HostCompiler};
  append_range(Words, Flags);
  append_range(Words, Reading.Flags);
  Words.insert(Words.end(),
               {StringRef(File).starts_with("-") ? "./" + File : File, "-o",
                Stem + ".ii"});
  return Words;
}

Strings compilingStep(const DeviceSteps &Steps, const std::string &Stem) {
  Strings Words = redirected(Steps.Compiler, Stem, ".ii", ".ptx");
  // With this, the output would be for the linker, and no PTX.
  erase(Words, "-lto");
  if (!is_contained(Words, "--gen_module_id_file"))
    Words.insert(Words.begin() + 1, "--gen_module_id_file");
  return Words;
}

std::string demangleKernel(StringRef Symbol) {
  if (Symbol.starts_with("__nv_static_"))
    Symbol = Symbol.substr(Symbol.find("__Z") + 1);
  std::string Name = demangle(Symbol);
  static const Regex Private(
      "\\(anonymous namespace\\)::|_INTERNAL_[[:alnum:]_]*::");
  while (Private.match(Name))
    Name = Private.sub("", Name);
  return Name;
}

} // namespace interruptify
