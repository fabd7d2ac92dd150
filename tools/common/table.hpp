#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace poppack::tools {

using Row = std::vector<std::string>;

/// Prints cells that are already printable. `alignment` has '<' or '>' for each column.
void printTable(const std::vector<Row>& rows, std::string_view alignment, std::size_t indent = 2);

}  // namespace poppack::tools
