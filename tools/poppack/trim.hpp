#pragma once

#include <memory>

#include "common/binary_input.hpp"
#include "poppack/rewrite.hpp"
#include "verbs.hpp"

// `repack --device` for the images within fatbins and bundles.
namespace poppack::tools {

/// For an input that is not a Poppack file.
Exit trimCode(const BinaryInput& input, const RewriteArguments& arguments);

/// Like merge(), but each fatbin and bundle keeps only the images that `devices` load.
void mergeTrimmed(const Reader& in, const Output& out, const RewriteOptions& options,
                  const std::vector<Targets>& devices);

}  // namespace poppack::tools
