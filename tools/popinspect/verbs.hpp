#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/exit.hpp"
#include "common/shared_flags.hpp"

namespace poppack::tools {

/// The command line. Each verb uses the flags that main.cpp gives it.
struct InspectArguments : SharedFlags {
  std::vector<std::string> files;
  std::string file;
  std::string name;  ///< Of a section.
  std::vector<std::string> kinds;
  std::string destination;
  std::optional<std::string> hash;
  std::optional<std::string> html;
  std::vector<std::string> budgets;
  std::size_t top = 8;
  bool values = false;
  std::uint64_t limit = 64;
  bool json = false;
  bool all = false;
  std::optional<bool> code;  ///< By default, unless the file is a URL.
};

Exit list(const InspectArguments& arguments);
Exit check(const InspectArguments& arguments);
Exit verifyFiles(const InspectArguments& arguments);
Exit extract(const InspectArguments& arguments);
Exit showValues(const InspectArguments& arguments);
Exit showSizes(const InspectArguments& arguments);
/// For files that could not be listed.
void suggestSizeVerb(const std::vector<std::string>& files);
Exit lint(const InspectArguments& arguments);
Exit unpack(const InspectArguments& arguments);
Exit diff(const InspectArguments& arguments);

void printMetadata(const Reader& reader, const Section& section);

Reader openReader(const InspectArguments& arguments);
/// `kinds` are those that may be meant, or empty for all.
Section chooseSection(const Reader& reader, const InspectArguments& arguments,
                      std::vector<Kind> kinds = {});

}  // namespace poppack::tools
