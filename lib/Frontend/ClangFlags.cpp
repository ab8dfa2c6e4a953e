#include "ClangFlags.h"

#include "Disguise.h"

#include "clang/Basic/OffloadArch.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace interruptify {
namespace {

// What nvcc knows and Clang does not.
constexpr StringLiteral Preamble = R"cuda(
#pragma clang system_header

// These choose their compiler once, and must see Clang.
#if __has_include(<cuda/__cccl_config>)
#include <cuda/__cccl_config>
#endif
#if __has_include(<nv/target>)
#include <nv/target>
#endif

#undef __managed__
#define __managed__ __attribute__((device))

// To Clang, an extended lambda is an ordinary one.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

template <class A, class B,
          class = decltype(char(A()), char(B()), A() * B())>
__host__ auto min(A, B) -> decltype(A() * B());
template <class A, class B,
          class = decltype(char(A()), char(B()), A() * B())>
__host__ auto max(A, B) -> decltype(A() * B());

template <class T> __device__ T __ldca(const T *);
template <class T> __device__ T __ldcg(const T *);
template <class T> __device__ T __ldcs(const T *);
template <class T> __device__ T __ldcv(const T *);
template <class T> __device__ T __ldlu(const T *);
template <class T, class U> __device__ void __stcg(T *, U);
template <class T, class U> __device__ void __stcs(T *, U);
template <class T, class U> __device__ void __stwb(T *, U);
template <class T, class U> __device__ void __stwt(T *, U);
)cuda";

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

/// Keeps the flags that change what the source means.
void translate(ArrayRef<std::string> HostFlags, Strings &Flags,
               std::string &LateMacros) {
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
        Flags.insert(Flags.end(), {Name->str(), Value.str()});
    } else if (Flag == "-fopenmp") {
      Flags.emplace_back("-D_OPENMP=201511");
    } else if (Flag.starts_with("-O") || Flag.starts_with("-fpack-struct") ||
               is_contained({"-fshort-enums", "-funsigned-char",
                             "-fsigned-char", "-fno-exceptions", "-fno-rtti"},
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

/// Where omp.h is.
std::string hostCompilerIncludes(const std::string &Compiler) {
  Expected<ProcessResult> Run =
      runProcess({Compiler, "-print-file-name=include"}, Capture::Everything);
  if (Run)
    return StringRef(Run->Output).trim().str();
  consumeError(Run.takeError());
  return VirtualDirectory.str();
}

} // namespace

ClangInvocation clangInvocation(const Installation &Home,
                                const NvccCommand &Command,
                                const CudaSource &Source, const Pass &Reading) {
  const std::string PreamblePath = (VirtualDirectory + "/nvcc.h").str();
  const bool IsDevice = Reading.Architecture != 0;
  Strings Flags{"clang++", "-x", "cuda", "-fsyntax-only",
                "-std=gnu" + Command.Standard.substr(1),
                IsDevice ? "--cuda-device-only" : "--cuda-host-only",
                "--cuda-gpu-arch=" + architectureFor(Reading.Architecture),
                "--cuda-path=" + Command.ToolkitRoot,
                "-resource-dir=" + Home.ClangResourceDirectory,
                // Allows launches from device code.
                "-fgpu-rdc",
                // Later versions mangle templates in ways that nvcc does not.
                "-fclang-abi-compat=17", "-w", "-ferror-limit=0",
                "-fno-caret-diagnostics", "-Wno-unknown-cuda-version",
                "-Wno-register", "-Wno-c++11-narrowing",
                "-Wno-reserved-user-defined-literal", "-DCUINT_ANALYSIS",
                "-D_CG_CLUSTER_INTRINSICS_AVAILABLE", "-include", PreamblePath};
  if (IsDevice)
    Flags.insert(Flags.end(),
                 {"-U__CUDA_ARCH__",
                  "-D__CUDA_ARCH__=" + std::to_string(Reading.Architecture)});

  append_range(Flags, hostMacroFlags(Command.HostCompiler, Reading));
  std::string LateMacros;
  translate(Reading.Flags, Flags, LateMacros);
  // This overrules the -I that nvcc gives them.
  for (const std::string &Directory : Command.ToolkitIncludes)
    Flags.insert(Flags.end(), {"-isystem", Directory});
  for (const std::string &Directory :
       {Home.IncludeDirectory, hostCompilerIncludes(Command.HostCompiler),
        VirtualDirectory.str()})
    Flags.insert(Flags.end(), {"-idirafter", Directory});
  Flags.push_back(StringRef(Source.Path).starts_with("-") ? "./" + Source.Path
                                                          : Source.Path);

  // Clang's wrapper includes this cuRAND header, which a toolkit may lack.
  return {Flags,
          {{PreamblePath, Preamble.str() + LateMacros},
           {(VirtualDirectory + "/curand_mtgp32_kernel.h").str(), ""}}};
}

} // namespace interruptify
