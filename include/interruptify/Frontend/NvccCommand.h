// What an nvcc command would do. nvcc --dryrun is the authority: it resolves
// options files, comma lists, environment variables and implied macros.
#ifndef INTERRUPTIFY_FRONTEND_NVCCCOMMAND_H
#define INTERRUPTIFY_FRONTEND_NVCCCOMMAND_H

#include "interruptify/Frontend/Process.h"

#include <map>

namespace interruptify {

/// One reading of a source file: for the host, or for one architecture.
struct Pass {
  /// The value of __CUDA_ARCH__; 0 on the host.
  unsigned Architecture = 0;
  /// The host preprocessor's flags, as nvcc gives them.
  Strings Flags;
};

struct CudaSource {
  /// As on the command line.
  std::string Path;
  std::vector<Pass> Passes;
};

/// The commands that turn preprocessed source into one architecture's code.
struct DeviceSteps {
  Strings Compiler;
  /// Empty if only PTX is made.
  Strings Assembler;
};

struct NvccCommand {
  /// Those that become host objects. None for -E, -M, -ptx and the like.
  std::vector<CudaSource> Sources;
  /// If so, and there are no Sources, the steps were not understood.
  bool CompilesCuda = false;
  bool CompilesHostCode = false;
  bool Links = false;
  /// The file that it links.
  std::string Linked;
  bool RunsProgram = false;
  /// Its device code can be linked with other files' (-rdc, -dc).
  bool Relocatable = false;
  Strings DependencyFiles;

  /// Where it runs, if not in the working directory. Paths in flags start
  /// there.
  std::string Directory;
  /// An absolute path, or a name to look up on PATH.
  std::string HostCompiler;
  /// The toolkit's paths are absolute, however nvcc was reached.
  std::string ToolkitRoot;
  Strings ToolkitIncludes;
  /// Such as "c++17".
  std::string Standard;
  /// The device compiler's options that change floating-point results.
  std::string MathOptions;
  /// By the value of __CUDA_ARCH__.
  std::map<unsigned, DeviceSteps> Steps;
  /// The NAME=VALUE settings that those need.
  Strings Environment;
};

/// Whether Program is called nvcc, or is the one-word stand-in for it.
bool namesNvcc(llvm::StringRef Program);

/// Command starts with nvcc. If nvcc rejects it, the error is nvcc's message.
llvm::Expected<NvccCommand> queryNvcc(Strings Command);

/// The same for compiling one CUDA file, whose path the caller fills in.
llvm::Expected<NvccCommand>
queryNvccForFlags(const std::string &Nvcc, llvm::ArrayRef<std::string> Flags);

/// Whether nvcc's front end finds no error in that file. Nothing is written.
bool nvccAccepts(const std::string &Nvcc, llvm::StringRef File,
                 llvm::ArrayRef<std::string> Flags);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_NVCCCOMMAND_H
