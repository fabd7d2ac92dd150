#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "poppack/attribute.hpp"

namespace poppack::tools {

/// Writes a JSON object member by member, and its long lists item by item, so that memory does not
/// grow with them. The text is what toJson(object, 2) gives, if the members come in order of name.
class JsonObjectWriter {
 public:
  explicit JsonObjectWriter(std::function<void(std::string_view)> write)
      : write_(std::move(write)) {}

  void addMember(std::string_view name, const Attribute& value);
  /// Starts a member whose value is a list. The next member, or finish(), ends it.
  void beginList(std::string_view name);
  void addItem(const Attribute& item);
  /// For an item that is JSON already, on one line.
  void addEncodedItem(std::string_view json);
  /// Ends the object, which must have a member, and its line.
  void finish();

 private:
  void beginMember(std::string_view name);
  void endList();
  void writeIndented(const Attribute& value, std::string_view lineStart);

  std::function<void(std::string_view)> write_;
  bool hasMembers_ = false;
  bool isInList_ = false;
  bool hasItems_ = false;
};

/// Appends any bytes to `json` as a string. Those that are not UTF-8 are first given to quote().
void appendJsonString(std::string& json, std::string_view text);

}  // namespace poppack::tools
