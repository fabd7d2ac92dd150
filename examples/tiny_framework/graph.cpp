#include "graph.hpp"

#include <algorithm>
#include <random>

namespace tiny {

using poppack::ElementType;

Graph::Graph(const std::vector<std::uint64_t>& widths) {
  if (widths.size() < 2 || std::ranges::count(widths, 0) != 0) {
    throw std::invalid_argument("a graph needs two or more widths, all above zero");
  }
  poppack::Operand x{"x", {ElementType::F32, {widths[0]}}};
  for (std::size_t layer = 0; layer + 1 < widths.size(); ++layer) {
    const std::string number = std::to_string(layer);
    const bool last = layer + 2 == widths.size();
    const poppack::Operand w{"w" + number, {ElementType::F32, {widths[layer + 1], widths[layer]}}};
    const poppack::Operand y{last ? "y" : "h" + number, {ElementType::F32, {widths[layer + 1]}}};
    poppack::Operator dense{.name = "dense" + number,
                            .domain = "tiny",
                            .type = "Dense",
                            .inputs = {{0, x}, {1, w}},
                            .outputs = {{0, y}}};
    dense.setOptional("activation", last ? std::nullopt : std::optional("relu"));
    operators.push_back(dense);
    weights.push_back(w);
    x = y;
  }
}

Vector makeWeight(const poppack::Operand& weight, unsigned seed) {
  std::seed_seq byName(weight.name.begin(), weight.name.end());
  std::mt19937 random(std::mt19937(byName)() + seed);
  Vector values(weight.info.elementCount());
  for (float& value : values) value = static_cast<float>(random() % 9) / 4 - 1;
  return values;
}

Vector interpret(const Graph& graph, unsigned seed, Vector x) {
  if (x.size() != graph.input().info.elementCount())
    throw std::invalid_argument("wrong input size");
  for (const poppack::Operator& dense : graph.operators) {
    const Vector w = makeWeight(dense.inputs.at(1), seed);
    Vector y(w.size() / x.size());
    for (std::size_t i = 0; i < w.size(); ++i) y[i / x.size()] += w[i] * x[i % x.size()];
    if (dense.attributes.contains("activation")) {
      for (float& value : y) value = std::max(value, 0.0F);
    }
    x = y;
  }
  return x;
}

}  // namespace tiny
