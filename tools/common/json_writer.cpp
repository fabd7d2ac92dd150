#include "common/json_writer.hpp"

#include "poppack/json.hpp"

namespace poppack::tools {

void JsonObjectWriter::addMember(std::string_view name, const Attribute& value) {
  beginMember(name);
  writeIndented(value, "\n  ");
}

void JsonObjectWriter::beginList(std::string_view name) {
  beginMember(name);
  write_("[");
  isInList_ = true;
  hasItems_ = false;
}

void JsonObjectWriter::addItem(const Attribute& item) {
  write_(std::exchange(hasItems_, true) ? ",\n    " : "\n    ");
  writeIndented(item, "\n    ");
}

void JsonObjectWriter::finish() {
  endList();
  write_("\n}\n");
}

void JsonObjectWriter::beginMember(std::string_view name) {
  endList();
  write_((std::exchange(hasMembers_, true) ? ",\n  " : "{\n  ") + toJson(name) + ": ");
}

void JsonObjectWriter::endList() {
  if (std::exchange(isInList_, false)) write_(hasItems_ ? "\n  ]" : "]");
}

// A line break within a JSON string is escaped, so each real one is between values.
void JsonObjectWriter::writeIndented(const Attribute& value, std::string_view lineStart) {
  std::string text;
  for (const char c : toJson(value, 2)) text += c == '\n' ? lineStart : std::string_view(&c, 1);
  write_(text);
}

}  // namespace poppack::tools
