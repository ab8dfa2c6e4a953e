#include "Directory.h"

#include "Text.h"

#include <cerrno>
#include <dirent.h>

namespace cuint::tool {

std::optional<DirectoryRequest> parseDirectoryRequest(const std::string &Verb,
                                                      std::string_view Flags,
                                                      const Strings &Words) {
  const std::string SeeHelp = "; see 'cuint " + Verb + " --help'";
  DirectoryRequest Asked{Verb, "", false, false};
  Strings Names;
  bool TakesFlags = true;
  for (const std::string &Word : Words) {
    if (!TakesFlags || Word.empty() || Word.front() != '-')
      Names.push_back(Word);
    else if (Word == "--")
      TakesFlags = false;
    else if (Word == "--help" || Word == "-h")
      return std::nullopt;
    else if (Flags.find("[" + Word + "]") == std::string_view::npos)
      throw Problem("unknown option " + inQuotes(Word).append(SeeHelp));
    else
      (Word == "--json" ? Asked.AsJson : Asked.Watches) = true;
  }
  if (Names.size() != 1)
    throw Problem("name one directory, the job's CUINT_DIR" + SeeHelp);
  Asked.Directory = Names.front();
  DIR *const Listing = opendir(Asked.Directory.c_str());
  if (!Listing && errno == EACCES)
    throw Problem("cannot read " + inQuotes(Asked.Directory) +
                  ": only a job's owner can see or steer it");
  if (!Listing)
    throw systemProblem("read " + inQuotes(Asked.Directory));
  closedir(Listing);
  return Asked;
}

} // namespace cuint::tool
