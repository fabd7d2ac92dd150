#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "poppack/tensor_info.hpp"

namespace poppack {

enum class Direction : std::uint8_t { Unknown = 0, Input = 1, Output = 2 };

/// One named input or output of a program. A weight has two anchors with the same name: an input
/// that loads the weight and an output that saves it.
struct Anchor {
  std::string name{};
  std::string handle{};  ///< The device runtime's name for this input or output.
  TensorInfo info{};     ///< The type and shape for one replica.
  Direction direction = Direction::Unknown;
  /// Whether each replica (running copy) of the program may have a different value.
  bool perReplica = false;
  /// The numbers of the executable's entry points that use this anchor: see ProgramFlow.
  std::vector<std::uint32_t> programs{};

  friend bool operator==(const Anchor&, const Anchor&) = default;
};

/// Which of an executable's numbered entry points to run, and in what order.
struct ProgramFlow {
  std::vector<std::uint32_t> load{};  ///< Run once, to put the weights on the device.
  std::vector<std::uint32_t> main{};  ///< Run each time that the program is run.
  std::vector<std::uint32_t> save{};  ///< Run to fetch the weights back from the device.
  /// The entry points' names, by number.
  std::map<std::uint32_t, std::string> names{};

  friend bool operator==(const ProgramFlow&, const ProgramFlow&) = default;
};

/// What a runtime needs to know to run a program.
struct Metadata {
  /// Keys and values, kept in order. Keys may repeat.
  using Options = std::vector<std::pair<std::string, std::string>>;

  std::vector<Anchor> anchors{};
  ProgramFlow flow{};
  std::uint32_t replicationFactor = 1;  ///< How many replicas (copies) of the program run.
  std::uint32_t deviceCount = 1;
  std::uint32_t processCount = 1;
  bool training = false;         ///< True for training, false for inference.
  std::uint64_t iterations = 1;  ///< The number of iterations in each run.
  /// The device runtime's handle for the random seed, or empty if the program takes no seed.
  std::string seedHandle{};
  Options engineOptions{};
  Options deviceOptions{};

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

}  // namespace poppack
