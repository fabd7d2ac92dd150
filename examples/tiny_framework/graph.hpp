#pragma once

#include <poppack/poppack.hpp>
#include <vector>

namespace tiny {

using Vector = std::vector<float>;

/// A chain of dense layers, with a ReLU after each but the last.
struct Graph {
  /// `widths` are those of the input, of each hidden layer and of the output.
  explicit Graph(const std::vector<std::uint64_t>& widths);

  const poppack::Operand& input() const { return operators.front().inputs.at(0); }
  const poppack::Operand& output() const { return operators.back().outputs.at(0); }

  std::vector<poppack::Operator> operators;
  std::vector<poppack::Operand> weights;
};

/// Random weights. They are small multiples of 1/4, so sums are exact in any order.
Vector makeWeight(const poppack::Operand& weight, unsigned seed);

/// Evaluates the graph without compiling it, on makeWeight()'s weights.
Vector interpret(const Graph& graph, unsigned seed, Vector x);

}  // namespace tiny
