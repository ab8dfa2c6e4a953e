#include "ClangFlags.h"

#include "CompilerIdentity.h"
#include "Preamble.h"

#include "clang/Basic/OffloadArch.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace interruptify {
namespace {

constexpr std::array<StringLiteral, 8> FlagsWithValue{
    "-D",      "-U",         "-I",       "-isystem",
    "-iquote", "-idirafter", "-include", "-imacros"};

/// Macros that announce nvcc. Clang's own CUDA headers must not see them.
bool announcesNvcc(StringRef Macro) {
  return Macro.starts_with("__NVCC") || Macro.starts_with("__CUDACC_") ||
         Macro.starts_with("__CUDA_API_VER") ||
         Macro.starts_with("__CUDA_ARCH_LIST__");
}

void addMacro(StringRef Definition, Strings &Flags, std::string &LateMacros) {
  const auto [Name, Value] = Definition.split('=');
  // The last would make the toolkit use built-ins that Clang lacks.
  if (is_contained(
          {"__CUDACC__", "__CUDA_ARCH__", "__CUDACC_DEVICE_ATOMIC_BUILTINS__"},
          Name))
    return;
  if (announcesNvcc(Name))
    LateMacros +=
        ("#define " + Name + " " + (Value.empty() ? "1" : Value) + "\n").str();
  else
    Flags.push_back(("-D" + Definition).str());
}

/// Unwraps -Wp,A,B and -Xpreprocessor A.
Strings preprocessorFlags(const Strings &HostFlags) {
  Strings Flags;
  for (StringRef Flag : HostFlags)
    if (Flag.consume_front("-Wp,"))
      for (const StringRef Part : split(Flag, ','))
        Flags.emplace_back(Part);
    else if (Flag != "-Xpreprocessor")
      Flags.emplace_back(Flag);
  return Flags;
}

/// A flag's value, for use outside the command's own directory.
std::string resolve(StringRef Flag, StringRef Value, StringRef Directory) {
  if (Directory.empty() || Flag == "-U" || sys::path::is_absolute(Value))
    return Value.str();
  const std::string Path = (Directory + "/" + Value).str();
  const bool MayBeOnSearchPath = Flag == "-include" || Flag == "-imacros";
  return MayBeOnSearchPath && !sys::fs::exists(Path) ? Value.str() : Path;
}

/// Keeps the flags that change what the source means.
void translate(ArrayRef<std::string> HostFlags, StringRef Directory,
               Strings &Flags, std::string &LateMacros) {
  while (!HostFlags.empty()) {
    StringRef Flag = HostFlags.consume_front();
    const auto *Name = find_if(FlagsWithValue, [&](StringRef Prefix) {
      return Flag.starts_with(Prefix);
    });
    if (Name != FlagsWithValue.end()) {
      StringRef Value = Flag.drop_front(Name->size());
      if (Value.empty() && !HostFlags.empty())
        Value = HostFlags.consume_front();
      if (*Name == "-D")
        addMacro(Value, Flags, LateMacros);
      else if (*Name != "-include" || Value != "cuda_runtime.h")
        Flags.insert(Flags.end(),
                     {Name->str(), resolve(*Name, Value, Directory)});
    } else if (Flag == "-fopenmp") {
      Flags.emplace_back("-D_OPENMP=201511");
    } else if (Flag.starts_with("-O") || Flag.starts_with("-fpack-struct") ||
               is_contained({"-fshort-enums", "-funsigned-char",
                             "-fsigned-char", "-pthread", "-fno-exceptions",
                             "-fno-rtti"},
                            Flag)) {
      Flags.emplace_back(Flag);
    }
  }
}

/// The newest architecture that Clang knows and that is not above the real one.
std::string architectureFor(unsigned CudaArch) {
  for (unsigned Number = CudaArch / 10; Number > 50; --Number)
    if (const std::string Name = "sm_" + std::to_string(Number);
        clang::StringToOffloadArch(Name) != clang::OffloadArch::UNKNOWN)
      return Name;
  return "sm_75";
}

/// Has Clang read the host compiler's C and C++ libraries, wherever they are.
void addSystemHeaders(const HostDefaults &Host, Strings &Flags) {
  if (Host.SearchPath.empty())
    return;
  // The compiler's own headers are for what Clang lacks, such as omp.h.
  Strings Directories = Host.SearchPath;
  std::stable_partition(Directories.begin(), Directories.end(),
                        [](StringRef Path) {
                          return !sys::fs::exists(Path + "/stdarg.h") &&
                                 !Path.ends_with("-fixed");
                        });
  Flags.emplace_back("-nostdlibinc");
  for (const std::string &Directory : Directories)
    Flags.insert(Flags.end(), {StringRef(Directory).contains("/c++/") ||
                                       StringRef(Directory).ends_with("/c++")
                                   ? "-stdlib++-isystem"
                                   : "-idirafter",
                               Directory});
}

} // namespace

ClangInvocation clangInvocation(const Installation &Home,
                                const NvccCommand &Command,
                                const CudaSource &Source, const Pass &Reading) {
  const std::string PreamblePath = (VirtualDirectory + "/nvcc.h").str();
  const bool IsDevice = Reading.Architecture != 0;
  Strings Flags{
      "clang++", "-x", "cuda", "-fsyntax-only",
      "-std=gnu" + Command.Standard.substr(1),
      IsDevice ? "--cuda-device-only" : "--cuda-host-only",
      "--cuda-gpu-arch=" + architectureFor(Reading.Architecture),
      "--cuda-path=" + Command.ToolkitRoot,
      "-resource-dir=" + Home.ClangResourceDirectory,
      // Allows launches from device code.
      "-fgpu-rdc",
      // Later versions mangle templates in ways that nvcc does not.
      "-fclang-abi-compat=17",
      // Generated code nests deeply. Clang counts brackets in 16 bits.
      "-fbracket-depth=60000", "-ftemplate-depth=10000",
      // This also ends the warnings that Clang takes for errors.
      "-Wno-everything", "-ferror-limit=0", "-fno-caret-diagnostics",
      "-DCUINT_ANALYSIS", "-D_CG_CLUSTER_INTRINSICS_AVAILABLE", "-include",
      PreamblePath};
  if (!Command.Relocatable)
    Flags.emplace_back("-U__CLANG_RDC__");
  if (IsDevice)
    Flags.insert(Flags.end(),
                 {"-U__CUDA_ARCH__",
                  "-D__CUDA_ARCH__=" + std::to_string(Reading.Architecture)});

  const HostDefaults Host = askHostCompiler(Command.HostCompiler, Reading);
  append_range(Flags, hostMacroFlags(Host));
  std::string LateMacros;
  translate(preprocessorFlags(Reading.Flags), Command.Directory, Flags,
            LateMacros);
  // This overrules the -I that nvcc gives them.
  for (const std::string &Directory : Command.ToolkitIncludes)
    Flags.insert(Flags.end(), {"-isystem", Directory});
  addSystemHeaders(Host, Flags);
  for (const std::string &Directory :
       {Home.IncludeDirectory, VirtualDirectory.str()})
    Flags.insert(Flags.end(), {"-idirafter", Directory});
  Flags.push_back(StringRef(Source.Path).starts_with("-") ? "./" + Source.Path
                                                          : Source.Path);

  const std::string Clangs = Home.ClangResourceDirectory + "/include/__clang_";
  ClangInvocation Result{
      Flags,
      {{PreamblePath, preambleText().str() + LateMacros},
       {Clangs + "cuda_builtin_vars.h", builtinVariablesText().str()},
       {Clangs + "cuda_texture_intrinsics.h", textureIntrinsicsText().str()},
       // Clang's wrapper includes this cuRAND header, which a toolkit may lack.

       {(VirtualDirectory + "/curand_mtgp32_kernel.h").str(), ""}}};
  // It also includes "cuda.h", and must not get one of the user's by that name.
  for (const std::string &Directory : Command.ToolkitIncludes)
    if (sys::fs::exists(Directory + "/cuda.h"))
      Result.VirtualFiles[Home.ClangResourceDirectory + "/include/cuda.h"] =
          "#include \"" + Directory + "/cuda.h\"\n";
  return Result;
}

} // namespace interruptify
