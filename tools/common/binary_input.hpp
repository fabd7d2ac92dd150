#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/shared_flags.hpp"

namespace poppack::tools {

/// The input of a verb that takes compiled code or a zip archive, as well as a Poppack file.
struct BinaryInput {
  /// What is none of the others counts as Poppack, since a Reader can say what is wrong with it.
  enum class Type { Poppack, Zip, Code };

  Type type = Type::Poppack;
  /// For a Reader.
  Input input;
  /// Unless it is a Poppack file, short reads of it are cheap.
  std::shared_ptr<const Source> source;
};

/// Opens a path, a URL or "-". With --key, only a Poppack file will do, as no other is signed.
BinaryInput openBinary(const std::string& name, const SharedFlags& flags);

/// As many of the first bytes as typeOf() needs.
std::string startOf(const Source& source);
BinaryInput::Type typeOf(std::string_view start);

/// Reads on from `start`, in order: into memory if `source` is small, and otherwise into $TMPDIR.
std::shared_ptr<const Source> localCopyOf(const Source& source, const std::string& start);

}  // namespace poppack::tools
