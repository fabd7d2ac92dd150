#pragma once

#include <set>
#include <string>
#include <string_view>

#include "support/export.hpp"

namespace poppack::c_source {

/// What a text could make a C preprocessor do, whichever of its branches are taken.
struct Directives {
  /// The files that it could read, or test for.
  std::set<std::string> headers;
  /// Folders, named as headers are, of which it could read any file.
  std::set<std::string> folders;
  /// Whether the code could come to hold a file's path.
  bool usesFileName = false;
};

/// Throws Uncacheable if a macro names a header, or the text reads the clock or a file otherwise.
POPPACK_SUPPORT Directives scanDirectives(std::string_view text);

}  // namespace poppack::c_source
