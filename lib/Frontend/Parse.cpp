#include "interruptify/Frontend/Parse.h"

#include "ClangFlags.h"
#include "Disguise.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Tooling/Tooling.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace clang;

namespace interruptify {
namespace {

struct Recording {
  ParsedPass Parsed;
  std::string FatalError;
  bool Finished = false;
};

class ErrorRecorder final : public DiagnosticConsumer {
public:
  explicit ErrorRecorder(Recording &Into) : Result(Into) {}

  void HandleDiagnostic(DiagnosticsEngine::Level Level,
                        const Diagnostic &Info) override {
    if (Level < DiagnosticsEngine::Error)
      return;
    SmallString<128> Message;
    Info.FormatDiagnostic(Message);
    const SourceLocation Where = Info.getLocation();
    if (Level == DiagnosticsEngine::Error && Where.isValid()) {
      Result.Parsed.Errors.push_back({Where, Message.str().str()});
    } else if (Result.FatalError.empty()) {
      if (Where.isValid())
        Result.FatalError = Where.printToString(Info.getSourceManager()) + ": ";
      Result.FatalError += Message;
    }
  }

private:
  Recording &Result;
};

class InclusionRecorder final : public PPCallbacks {
public:
  explicit InclusionRecorder(std::vector<Inclusion> &Into) : Result(Into) {}

  void InclusionDirective(SourceLocation Hash, const Token &Keyword,
                          StringRef Name, bool Angled, CharSourceRange Range,
                          OptionalFileEntryRef File, StringRef SearchPath,
                          StringRef /*RelativePath*/, const Module * /*Module*/,
                          bool /*ModuleImported*/,
                          SrcMgr::CharacteristicKind Kind) override {
    if (File)
      Result.push_back({Hash, Range, Name.str(), Angled,
                        Keyword.getIdentifierInfo()->isStr("include_next"),
                        false, SearchPath.str(), *File,
                        SrcMgr::isSystem(Kind)});
  }

  // A name in quotes is found in the text, with those that Clang does not see.
  void HasInclude(SourceLocation Where, StringRef Name, bool Angled,
                  OptionalFileEntryRef File,
                  SrcMgr::CharacteristicKind Kind) override {
    if (File && Where.isMacroID() && !Angled)
      Result.push_back({Where, CharSourceRange::getTokenRange(Where),
                        Name.str(), false, false, true, "", *File,
                        SrcMgr::isSystem(Kind)});
  }

private:
  std::vector<Inclusion> &Result;
};

class RecordingAction final : public ASTFrontendAction {
public:
  RecordingAction(Recording &Into,
                  llvm::function_ref<void(const ParsedPass &)> Callback)
      : Result(Into), Use(Callback) {}

protected:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler,
                                                 StringRef /*File*/) override {
    Preprocessor &Tokens = Compiler.getPreprocessor();
    Tokens.addPPCallbacks(
        std::make_unique<InclusionRecorder>(Result.Parsed.Inclusions));
    Tokens.addPPCallbacks(disguiseAsHostCompiler(Tokens));
    Tokens.setTokenWatcher([this, &Tokens](const Token &Next) {
      if (Next.is(tok::string_literal) && Next.getLocation().isMacroID() &&
          StringRef(Next.getLiteralData(), Next.getLength()).contains('{'))
        Result.Parsed.QuotedBraces.push_back(
            Tokens.getSourceManager().getExpansionLoc(Next.getLocation()));
      if (Next.is(tok::l_brace))
        Result.Parsed.Braces.push_back(Next.getLocation());
    });
    return std::make_unique<ASTConsumer>();
  }

  void EndSourceFileAction() override {
    if (!Result.FatalError.empty())
      return;
    Result.Parsed.Context = &getCompilerInstance().getASTContext();
    Use(Result.Parsed);
    Result.Finished = true;
  }

private:
  Recording &Result;

  llvm::function_ref<void(const ParsedPass &)> Use;
};

} // namespace

llvm::Error parse(const Installation &Home, const NvccCommand &Command,
                  const CudaSource &Source, const Pass &Reading,
                  llvm::function_ref<void(const ParsedPass &)> Use) {
  const ClangInvocation Clang = clangInvocation(Home, Command, Source, Reading);
  const auto Memory =
      llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto Files = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::createPhysicalFileSystem());
  Files->pushOverlay(Memory);
  for (const auto &[Path, Text] : Clang.VirtualFiles)
    Memory->addFile(Path, 0, llvm::MemoryBuffer::getMemBufferCopy(Text));
  const auto Manager =
      llvm::makeIntrusiveRefCnt<FileManager>(FileSystemOptions(), Files);

  Recording Result;
  Strings &Toolkit = Result.Parsed.ToolkitDirectories;
  Toolkit = Command.ToolkitIncludes;
  Toolkit.insert(Toolkit.end(),
                 {Home.ClangResourceDirectory, VirtualDirectory.str()});
  for (std::string &Directory : Toolkit)
    if (SmallString<128> Real; !llvm::sys::fs::real_path(Directory, Real))
      Directory = Real.str();

  ErrorRecorder Errors(Result);
  tooling::ToolInvocation Invocation(
      Clang.Command, std::make_unique<RecordingAction>(Result, Use),
      Manager.get());
  Invocation.setDiagnosticConsumer(&Errors);
  llvm::CrashRecoveryContext::Enable();
  if (!llvm::CrashRecoveryContext().RunSafely([&] { Invocation.run(); }))
    Result.FatalError = "the parser crashed";
  if (Result.Finished)
    return llvm::Error::success();
  return llvm::createStringError("cannot analyse '" + Source.Path +
                                 "': " + Result.FatalError);
}

} // namespace interruptify
