#include "common/json_writer.hpp"

#include <utility>

#include "poppack/json.hpp"
#include "support/text.hpp"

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
  addEncodedItem({});
  writeIndented(item, "\n    ");
}

void JsonObjectWriter::addEncodedItem(std::string_view json) {
  write_(std::exchange(hasItems_, true) ? ",\n    " : "\n    ");
  write_(json);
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

void appendJsonString(std::string& json, std::string_view text) {
  // A library has megabytes of symbols, which need no escapes. Without branches, this vectorises.
  unsigned char escapes = 0;
  for (const char each : text) {
    const auto c = static_cast<unsigned char>(each);
    escapes |= c < ' ' ? 1 : 0;
    escapes |= c > '~' ? 1 : 0;
    escapes |= c == '"' ? 1 : 0;
    escapes |= c == '\\' ? 1 : 0;
  }
  if (escapes == 0) {
    json.append(1, '"').append(text).append(1, '"');
  } else {
    json += toJson(detail::isUtf8(text) ? std::string(text) : detail::quote(text));
  }
}

}  // namespace poppack::tools
