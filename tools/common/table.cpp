#include "common/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/console.hpp"

namespace poppack::tools {

void printTable(const std::vector<Row>& rows, std::string_view alignment, std::size_t indent) {
  // One long cell pushes its own row out, and not every row.
  constexpr std::size_t kWidest = 64;
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidest));
    }
  }
  for (const Row& row : rows) {
    std::string line(indent, ' ');
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += alignment[column] == '>' ? fmt::format("{:>{}}  ", row[column], widths[column])
                                       : fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace poppack::tools
