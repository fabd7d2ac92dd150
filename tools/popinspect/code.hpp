#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/code.hpp"
#include "poppack/error.hpp"

// Shows what executables really are, whatever their labels say.
namespace poppack::tools {

/// Describes executables one after another, and does not read the same payload twice in a row.
class CodeDescriber {
 public:
  struct Result {
    std::optional<code::Description>
        code;  ///< Nothing if the format is unknown, or after an error.
    std::optional<Error> error;
  };

  /// The result is valid until the next call.
  const Result& describe(const Section& executable);

 private:
  std::optional<Hash> digest_;
  Result result_;
};

Attribute codeJson(const CodeDescriber::Result& result);
/// Unless `everything` is set, only a few images and entry points of each executable.
void printCode(const std::vector<Section>& sections, bool everything);

/// Demangled, and safe to print.
std::string shownSymbol(std::string_view symbol);
/// `text`, which is UTF-8, with its middle left out if a line with `indent` has no room for it.
std::string fittedToLine(const std::string& text, std::size_t indent, std::size_t width = 100);

}  // namespace poppack::tools
