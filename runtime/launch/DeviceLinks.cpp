#include "launch/DeviceLinks.h"

#include "cuda/SymbolName.h"
#include "support/Log.h"

#include <set>
#include <sstream>
#include <vector>

namespace cuint {

std::string DeviceLinks::obstacleFor(const std::string &Symbol) const {
  std::set<std::string> Seen;
  for (std::vector<std::string> Pending{Symbol}; !Pending.empty();) {
    const std::string Next = std::move(Pending.back());
    Pending.pop_back();
    const std::string Calls = "it calls " + inQuotes(signatureOf(Next));
    if (Imports.count(Next) == 0)
      return Calls + ", whose file was not compiled through cuda-interruptify";
    for (auto [Each, End] = Imports.equal_range(Next); Each != End; ++Each) {
      if (!Each->second)
        return Calls + " in another file, which may wait for another block";
      std::istringstream Words(Each->second);
      for (std::string Callee; Words >> Callee;)
        if (Seen.insert(Callee).second)
          Pending.push_back(Callee);
    }
  }
  return "";
}

} // namespace cuint
