#pragma once

#include <poppack/poppack.hpp>
#include <string>
#include <vector>

namespace tiny {

poppack::Target thisMachine();

/// Runs a saved model on `x`. It needs neither the graph nor a compiler. Weights in later files
/// replace those in earlier ones.
std::vector<float> run(const std::vector<std::string>& files, const std::vector<float>& x);

}  // namespace tiny
