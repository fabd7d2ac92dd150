#pragma once

#include <filesystem>
#include <string>

#include "graph.hpp"

namespace tiny {

/// What the compiled code depends on. `level` is the C compiler's, such as "2".
poppack::Hash hashOf(const Graph& graph, const std::string& level);

/// Generates C, compiles it with `cc`, and saves it with its metadata, state and first weights.
void compile(const Graph& graph, const std::string& level, const std::filesystem::path& file);

/// Saves weights alone, to be laid over a model of this graph.
void saveCheckpoint(const Graph& graph, unsigned seed, const std::filesystem::path& file);

}  // namespace tiny
