#include "Locate.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

using namespace llvm;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace interruptify {
namespace {

std::string ownPath() {
  return fs::getMainExecutable("cuda-interruptify",
                               reinterpret_cast<void *>(&ownPath));
}

std::string realPath(const Twine &Path) {
  SmallString<128> Real;
  return fs::real_path(Path, Real) ? Path.str() : Real.str().str();
}

/// Also another installation of it, under any name.
bool isThisTool(const Twine &Program) {
  return path::filename(realPath(Program)).starts_with("cuda-interruptify") ||
         fs::equivalent(Program, ownPath());
}

std::string variable(StringRef Name) {
  return sys::Process::GetEnv(Name).value_or("");
}

} // namespace

std::string trueNameOf(const Twine &Program) {
  return path::filename(realPath(Program)).str();
}

Installation findInstallation() {
  const std::string Prefix =
      path::parent_path(path::parent_path(ownPath())).str();
  return {Prefix + "/include", Prefix + "/lib",
          realPath(Prefix + "/lib/cuda-interruptify/clang")};
}

Expected<std::string> findNvcc(StringRef Given) {
  // A cache's link would call the tool again.
  const auto StandsIn = [](const Twine &Program) {
    return isThisTool(Program) ||
           is_contained({"ccache", "sccache"}, trueNameOf(Program));
  };
  if (Given != "nvcc" && Given != "cuda-interruptify-nvcc" && !StandsIn(Given))
    return Given.str();
  const auto Fits = [&](const std::string &Program) {
    return fs::can_execute(Program) && !StandsIn(Program);
  };
  if (std::string Chosen = variable("CUDA_INTERRUPTIFY_NVCC");
      !Chosen.empty()) {
    if (Fits(Chosen))
      return fullPath(Chosen);
    return createStringError("CUDA_INTERRUPTIFY_NVCC must be the path of the "
                             "real nvcc, and '" +
                             Chosen + "' is not");
  }

  Strings Candidates;
  const std::string SearchPath = variable("PATH");
  for (const StringRef Directory : split(SearchPath, ':'))
    Candidates.push_back(
        ((Directory.empty() ? "." : Directory) + "/nvcc").str());
  if (const std::string Home = variable("CUDA_HOME"); !Home.empty())
    Candidates.push_back(Home + "/bin/nvcc");
  Candidates.insert(Candidates.end(), {CUINT_NVCC, "/usr/local/cuda/bin/nvcc"});
  if (const auto Found = find_if(Candidates, Fits); Found != Candidates.end())
    return fullPath(*Found);
  return createStringError("cannot find nvcc; put it on PATH, or set "
                           "CUDA_INTERRUPTIFY_NVCC to its path");
}

} // namespace interruptify
