// What the rewriter has found of the device functions that files call in each
// other, under -rdc. Only the whole program shows whether a kernel that makes
// such calls can be interrupted.
#ifndef CUINT_LAUNCH_DEVICELINKS_H
#define CUINT_LAUNCH_DEVICELINKS_H

#include "cuint/kernel.cuh"

#include <map>
#include <string>

namespace cuint {

class DeviceLinks {
public:
  void add(const LinkRecord &Record) {
    Imports.emplace(Record.SymbolName, Record.ImportedSymbols);
  }
  /// Returns why the kernel with that Symbol must be left alone, or "".
  std::string obstacleFor(const std::string &Symbol) const;

private:
  /// Several files may define one symbol.
  std::multimap<std::string, const char *> Imports;
};

} // namespace cuint

#endif // CUINT_LAUNCH_DEVICELINKS_H
