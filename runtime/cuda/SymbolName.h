// Names as nvcc registers them, in forms that do not depend on the compiler,
// the source file's path or -rdc.
#ifndef CUINT_CUDA_SYMBOLNAME_H
#define CUINT_CUDA_SYMBOLNAME_H

#include <string>

namespace cuint {

/// Drops the prefix that -rdc puts before a symbol with internal linkage.
std::string withoutFilePrefix(std::string Symbol);

/// Demangles Symbol, to a form such as "void sim::step<float>(float*)".
std::string signatureOf(std::string Symbol);

/// Drops a signature's return type and parameters: "sim::step<float>".
std::string instanceOf(const std::string &Signature);

/// Drops a signature's return type, parameters and template arguments.
std::string templateOf(const std::string &Signature);

} // namespace cuint

#endif // CUINT_CUDA_SYMBOLNAME_H
