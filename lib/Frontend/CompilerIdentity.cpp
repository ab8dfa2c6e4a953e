#include "CompilerIdentity.h"

#include "clang/Lex/Preprocessor.h"

#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr llvm::StringLiteral HostPrefix = "__cuint_host";
constexpr std::array<llvm::StringLiteral, 15> Identity{"__CLANG_RDC__",
                                                       "__CUDA__",
                                                       "__GNUC__",
                                                       "__GNUC_MINOR__",
                                                       "__GNUC_PATCHLEVEL__",
                                                       "__GNUG__",
                                                       "__NVPTX__",
                                                       "__PIC__",
                                                       "__PTX__",
                                                       "__clang__",
                                                       "__clang_major__",
                                                       "__clang_minor__",
                                                       "__clang_patchlevel__",
                                                       "__clang_version__",
                                                       "__llvm__"};

class CompilerIdentity final : public PPCallbacks {
public:
  explicit CompilerIdentity(Preprocessor &Source) : Tokens(Source) {}

  void FileChanged(SourceLocation Where, FileChangeReason /*Reason*/,
                   SrcMgr::CharacteristicKind Kind, FileID /*Left*/) override {
    // Nothing is defined until the command line's macros have been read.
    if (Clangs.empty() && Tokens.isMacroDefined("CUINT_ANALYSIS"))
      for (const StringRef Name : Identity) {
        Clangs.push_back(definitionOf(Name));
        Hosts.push_back(definitionOf((HostPrefix + Name).str()));
      }
    const bool IsUsers = !SrcMgr::isSystem(Kind);
    if (Clangs.empty() || std::exchange(ShowsHost, IsUsers) == IsUsers)
      return;
    for (const auto &[Name, Definition] :
         llvm::zip(Identity, IsUsers ? Hosts : Clangs)) {
      IdentifierInfo *Macro = Tokens.getIdentifierInfo(Name);
      if (Definition)
        Tokens.appendDefMacroDirective(Macro, Definition, Where);
      else
        Macro->setHasMacroDefinition(false);
    }
  }

private:
  MacroInfo *definitionOf(StringRef Name) const {
    return Tokens.getMacroInfo(Tokens.getIdentifierInfo(Name));
  }

  Preprocessor &Tokens;
  std::vector<MacroInfo *> Clangs;
  std::vector<MacroInfo *> Hosts;
  bool ShowsHost = false;
};

} // namespace

Strings hostMacroFlags(const HostDefaults &Host) {
  const llvm::Regex Features(
      "^__(AVX|SS+E|FMA|BMI|F16C|POPCNT|FAST_MATH|ARM_FEATURE)");
  Strings Flags;
  for (const auto &[Name, Value] : Host.Macros) {
    if (llvm::is_contained(Identity, Name))
      Flags.push_back(("-D" + HostPrefix + Name + "=" + Value).str());
    else if (Features.match(Name))
      Flags.push_back("-D" + Name + "=" + Value);
  }
  return Flags;
}

std::unique_ptr<PPCallbacks> showHostIdentity(Preprocessor &Tokens) {
  return std::make_unique<CompilerIdentity>(Tokens);
}

} // namespace interruptify
