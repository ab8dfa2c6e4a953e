// Walks the code that a function runs, as opposed to what is written in it.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_WALK_H
#define INTERRUPTIFY_LIB_ANALYSIS_WALK_H

#include "clang/AST/DeclCXX.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace interruptify {

using StmtVisitor = llvm::function_ref<void(const clang::Stmt &)>;

/// Has default arguments and initialisers. Lacks the bodies of lambdas, which
/// are functions of their own, and what `if constexpr` discards.
llvm::SmallVector<const clang::Stmt *, 4> partsOf(const clang::Stmt &Whole);

/// Root and all its parts, parents first. Root may be null.
void forEachStmt(const clang::Stmt *Root, StmtVisitor Visit);

/// A constructor's initialisers, then the body.
void forEachStmt(const clang::FunctionDecl &Function, StmtVisitor Visit);

bool anyStmt(const clang::Stmt *Root,
             llvm::function_ref<bool(const clang::Stmt &)> Test);

/// Whether Test holds for Type, or for any element, field or base within it.
bool anyPartOf(clang::QualType Type,
               llvm::function_ref<bool(clang::QualType)> Test);

/// The function or constructor that Part calls by name, or null.
const clang::FunctionDecl *calleeOf(const clang::Stmt &Part);

/// The template of an instance, or else Function itself.
const clang::FunctionDecl *
definitionInSource(const clang::FunctionDecl *Function);

/// Empty for operators, constructors and the like.
llvm::StringRef plainName(const clang::NamedDecl &Named);

/// With its named namespaces and classes.
std::string qualifiedName(const clang::NamedDecl &Named);

bool isInSystemHeader(const clang::Decl &Declared);

/// The front end marks so what Clang has no attribute for.
bool isAnnotated(const clang::Decl &Declared, llvm::StringRef Mark);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_WALK_H
