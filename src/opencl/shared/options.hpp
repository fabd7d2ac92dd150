#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace poppack::opencl::detail {

/// What build options say about the files that the compiler reads.
struct ParsedOptions {
  std::vector<std::string> includeDirectories;
  /// The options with each of those directories left out, so that an application can be moved.
  std::string withoutDirectories;
  /// The text of each -D.
  std::vector<std::string> definitions;
  bool debugInfo = false;
};

/// Throws Uncacheable for an option that may read a file, and for quoting that drivers read in
/// different ways.
ParsedOptions parseOptions(std::string_view options);

}  // namespace poppack::opencl::detail
