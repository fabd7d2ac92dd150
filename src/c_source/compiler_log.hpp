#pragma once

#include <string>
#include <string_view>

namespace poppack::c_source {

/// A compiler's log as an entry may hold it. A line of source that a message quotes has a line with
/// a "^" under it, and both are left out.
inline std::string withoutQuotedSource(std::string_view log) {
  std::string kept;
  std::size_t lastLine = 0;
  while (!log.empty()) {
    const std::size_t end = log.find('\n');
    const std::string_view line = log.substr(0, end == log.npos ? end : end + 1);
    log.remove_prefix(line.size());
    if (line.find('^') != line.npos && line.find_first_not_of(" \t\r\n|~^") == line.npos) {
      kept.resize(lastLine);
    } else {
      lastLine = kept.size();
      kept += line;
    }
  }
  return kept;
}

}  // namespace poppack::c_source
