#pragma once

#include "opencl/shared/cached_build.hpp"

namespace poppack::opencl::detail {

struct ProgramState {
  static Program wrap(ProgramState state) {
    return Program(std::make_shared<const ProgramState>(std::move(state)));
  }
  static const ProgramState& of(const Program& program) { return *program.state_; }

  Owned<cl_program> program;
  bool isFromBinary = false;
  Devices devices{};
  /// Empty if a saved program had none.
  Code code{};
  /// Both are empty unless it went through a cache.
  std::vector<Variant> variants{};
  std::optional<cache::Cache> cache{};
};

}  // namespace poppack::opencl::detail
