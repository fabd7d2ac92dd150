#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "poppack/tensor_info.hpp"

namespace poppack {

enum class Direction : std::uint8_t { Unknown = 0, Input = 1, Output = 2 };

/// One input or output of a program. A weight has two anchors of one name: an input that loads it
/// and an output that saves it.
struct Anchor {
  std::string name{};
  std::string handle{};  ///< What the device runtime calls it.
  TensorInfo info{};     ///< For one replica.
  Direction direction = Direction::Unknown;
  bool perReplica = false;                ///< Whether replicas may have different values.
  std::vector<std::uint32_t> programs{};  ///< The entry points that use it.

  friend bool operator==(const Anchor&, const Anchor&) = default;
};

/// Which of an executable's numbered entry points to run, and in what order.
struct ProgramFlow {
  std::vector<std::uint32_t> load{};  ///< Once, to put weights on the device.
  std::vector<std::uint32_t> main{};  ///< For each run.
  std::vector<std::uint32_t> save{};  ///< To fetch weights back.
  std::map<std::uint32_t, std::string> names{};

  friend bool operator==(const ProgramFlow&, const ProgramFlow&) = default;
};

/// What a runtime needs to know to run a program.
struct Metadata {
  /// Keys and values, kept in order. Keys may repeat.
  using Options = std::vector<std::pair<std::string, std::string>>;

  std::vector<Anchor> anchors{};
  ProgramFlow flow{};
  std::uint32_t replicationFactor = 1;
  std::uint32_t deviceCount = 1;
  std::uint32_t processCount = 1;
  bool training = false;         ///< Otherwise inference.
  std::uint64_t iterations = 1;  ///< For each run.
  std::string seedHandle{};      ///< Where the random seed goes; empty if the program has none.
  Options engineOptions{};
  Options deviceOptions{};

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

}  // namespace poppack
