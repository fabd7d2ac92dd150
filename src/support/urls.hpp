#pragma once

#include <string_view>

#include "poppack/sink.hpp"
#include "poppack/source.hpp"
#include "support/export.hpp"

// What code that may be linked without poppack::remote knows of URLs.
namespace poppack::detail {

/// What comes before "://", or empty if `text` does not start as a URL does.
POPPACK_SUPPORT std::string_view schemeAsWritten(std::string_view text) noexcept;
/// As remote::isUrl().
POPPACK_SUPPORT bool isUrl(std::string_view text) noexcept;

struct UrlOpener {
  std::shared_ptr<Source> (*open)(std::string_view url);
  std::shared_ptr<Sink> (*create)(std::string_view url);
};

/// For static initialisation alone.
POPPACK_SUPPORT void setUrlOpener(const UrlOpener& opener);
/// Throws Error(Unsupported) in a program without poppack::remote.
POPPACK_SUPPORT const UrlOpener& urlOpener();

}  // namespace poppack::detail
