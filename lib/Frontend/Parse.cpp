#include "interruptify/Frontend/Parse.h"

#include "ClangFlags.h"
#include "CompilerIdentity.h"
#include "Guarded.h"
#include "LambdaTraits.h"
#include "Recorders.h"
#include "Repairs.h"
#include "Sides.h"
#include "Variation.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Tooling/Tooling.h"

using namespace clang;

namespace interruptify {
namespace {

/// A repair can bring the next fault to light.
constexpr unsigned MaxParses = 4;

using PassUser = llvm::function_ref<void(const ParsedPass &)>;

/// One parse.
struct Attempt {
  bool IsLast = false;
  ParsedPass Parsed;
  std::optional<Repairer> Mender;
  std::optional<Repairs> Next;
  std::string FatalError;
  bool Finished = false;
};

class ErrorRecorder final : public DiagnosticConsumer {
public:
  explicit ErrorRecorder(Attempt &Into) : Result(Into) {}

  void HandleDiagnostic(DiagnosticsEngine::Level Level,
                        const Diagnostic &Info) override {
    if (Level < DiagnosticsEngine::Error)
      return;
    SmallString<128> Message;
    Info.FormatDiagnostic(Message);
    const SourceLocation Where = Info.getLocation();
    if (Level == DiagnosticsEngine::Error && Where.isValid()) {
      if (!Result.Mender || !Result.Mender->excuse(Info))
        Result.Parsed.Errors.push_back(
            {Where, Message.str().str(),
             Result.Mender ? Result.Mender->lostName(Info) : ""});
    } else if (Result.FatalError.empty()) {
      if (Where.isValid())
        Result.FatalError = Where.printToString(Info.getSourceManager()) + ": ";
      Result.FatalError += Message;
    }
  }

private:
  Attempt &Result;
};

/// Saves the time for host functions that cannot lead to the user's code.
class BodySkipper final : public ASTConsumer {
public:
  bool shouldSkipFunctionBody(Decl *Declared) override {
    const FunctionDecl *Function = Declared->getAsFunction();
    const SourceManager &Sources = Declared->getASTContext().getSourceManager();
    if (!Function || !isInCppLibrary(Function->getLocation(), Sources) ||
        Function->hasAttr<CUDADeviceAttr>() ||
        Function->hasAttr<CUDAGlobalAttr>())
      return false;
    // The templates in tr1/ are <cmath>'s special functions.
    return !Function->isTemplated() ||
           Sources.getFilename(Function->getLocation()).contains("/tr1/");
  }
};

class RecordingAction final : public ASTFrontendAction {
public:
  RecordingAction(Attempt &Into, PassUser Callback)
      : Result(Into), Use(Callback) {}

protected:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler,
                                                 StringRef /*File*/) override {
    Compiler.getFrontendOpts().SkipFunctionBodies = true;
    Preprocessor &Tokens = Compiler.getPreprocessor();
    Tokens.addPPCallbacks(recordInclusions(Result.Parsed.Inclusions));
    Tokens.addPPCallbacks(showHostIdentity(Tokens));
    Tokens.addPPCallbacks(watchVariation(Tokens, Result.Parsed));
    return std::make_unique<BodySkipper>();
  }

  void ExecuteAction() override {
    CompilerInstance &Compiler = getCompilerInstance();
    Compiler.createSema(getTranslationUnitKind(), nullptr);
    // The traits come first, to see each function with its true side.
    answerLambdaTraits(Compiler.getSema());
    ignoreSidesInSubstitutions(Compiler.getSema());
    Repairer &Mender =
        Result.Mender.emplace(Compiler.getSema(), *Result.Parsed.Learned);
    TokenRecorder Recorder(Compiler.getSourceManager(), Result.Parsed);
    Compiler.getPreprocessor().setTokenWatcher([&](const Token &Next) {
      Recorder.see(Next);
      Mender.see(Next);
    });
    ASTFrontendAction::ExecuteAction();
    Compiler.getPreprocessor().setTokenWatcher(nullptr);

    if (Result.FatalError.empty() && !Result.IsLast)
      Result.Next = Mender.more();
    Result.Mender.reset();
    if (!Result.FatalError.empty() || Result.Next)
      return;
    Result.Parsed.Context = &Compiler.getASTContext();
    Use(Result.Parsed);
    Result.Finished = true;
  }

private:
  Attempt &Result;
  PassUser Use;
};

void run(const ClangInvocation &Clang, Attempt &Result, PassUser Use) {
  using llvm::makeIntrusiveRefCnt;
  const auto Disk = makeIntrusiveRefCnt<RespellingFileSystem>(
      Result.Parsed.Learned->Respelled);
  const auto Memory = makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto Files = makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(Disk);
  Files->pushOverlay(Memory);
  for (const auto &[Path, Text] : Clang.VirtualFiles)
    Memory->addFile(Path, 0, llvm::MemoryBuffer::getMemBufferCopy(Text));
  const auto Manager =
      makeIntrusiveRefCnt<FileManager>(FileSystemOptions(), Files);
  Result.Parsed.Originals = &Disk->originals();

  ErrorRecorder Errors(Result);
  tooling::ToolInvocation Invocation(
      Clang.Command, std::make_unique<RecordingAction>(Result, Use),
      Manager.get());
  Invocation.setDiagnosticConsumer(&Errors);
  if (llvm::Error Problem = runGuarded([&] { Invocation.run(); }))
    Result.FatalError = toString(std::move(Problem));
}

} // namespace

bool isInCppLibrary(SourceLocation Where, const SourceManager &Sources) {
  return Sources.isInSystemHeader(Where) &&
         Sources.getFilename(Where).contains("/c++/");
}

bool isInToolkit(SourceLocation Where, const SourceManager &Sources,
                 const ParsedPass &Parsed) {
  Where = Sources.getExpansionLoc(Where);
  const OptionalFileEntryRef File =
      Sources.getFileEntryRefForID(Sources.getFileID(Where));
  if (!File || !Sources.isInSystemHeader(Where))
    return false;
  const StringRef Path = Sources.getFileManager().getCanonicalName(*File);
  return llvm::any_of(Parsed.ToolkitDirectories, [&](StringRef Directory) {
    return Path.starts_with(Directory);
  });
}

llvm::Error parse(const Installation &Home, const NvccCommand &Command,
                  const CudaSource &Source, const Pass &Reading,
                  const Repairs *Known, PassUser Use) {
  const ClangInvocation Clang = clangInvocation(Home, Command, Source, Reading);
  Strings Toolkit = Command.ToolkitIncludes;
  Toolkit.insert(Toolkit.end(),
                 {Home.ClangResourceDirectory, VirtualDirectory.str()});
  for (std::string &Directory : Toolkit)
    if (SmallString<128> Real; !llvm::sys::fs::real_path(Directory, Real))
      Directory = Real.str();

  auto Learned = std::make_shared<const Repairs>(Known ? *Known : Repairs());
  for (unsigned Count = 1;; ++Count) {
    Attempt Result;
    Result.Parsed.Learned = Learned;
    Result.Parsed.Text = Transcript(Command.Directory);
    Result.IsLast = Count == MaxParses;
    Result.Parsed.ToolkitDirectories = Toolkit;
    run(Clang, Result, Use);
    if (Result.Finished)
      return llvm::Error::success();
    if (!Result.Next)
      return llvm::createStringError(Result.FatalError);
    Learned = std::make_shared<const Repairs>(std::move(*Result.Next));
  }
}

} // namespace interruptify
