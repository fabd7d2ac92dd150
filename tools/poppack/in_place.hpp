#pragma once

#include <functional>

#include "verbs.hpp"

namespace poppack::tools {

/// Runs `rewrite`. If its output is one of its inputs, first waits for any append to that file, and
/// runs it again if another append came before the rewrite had locked the file.
Exit betweenAppends(const RewriteArguments& arguments, const std::function<Exit()>& rewrite);

}  // namespace poppack::tools
