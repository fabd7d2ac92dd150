#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "poppack/attribute.hpp"
#include "poppack/hash.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack {

/// An input or an output of an Operator.
struct Operand {
  std::string name{};
  TensorInfo info{};
};

/// One node of your computation graph. From this one description you get readable text, JSON and a
/// hash.
struct POPPACK_API Operator {
  std::string name{};
  std::string domain{};
  std::string type{};
  std::int64_t version = 1;
  /// The inputs and outputs are keyed by position. Skip the position of an absent optional operand.
  std::map<std::uint32_t, Operand> inputs{};
  std::map<std::uint32_t, Operand> outputs{};
  Attributes attributes{};

  /// Sets the attribute `key` to `*value`, or removes the attribute if `value` is empty.
  template <typename T>
  void setOptional(const std::string& key, const std::optional<T>& value) {
    if (value) {
      attributes.insert_or_assign(key, Attribute(*value));
    } else {
      attributes.erase(key);
    }
  }

  /// The operator as several lines of readable text, safe to print.
  [[nodiscard]] std::string toString() const;
  /// The whole operator as a map, which you can pass to toJson() or store in a section's
  /// attributes.
  Attribute describe() const;
  /// A hash of everything except the names of the operator and its operands, so it is equal for
  /// operators that do the same work. Floats are hashed exactly. The id is the same in every run
  /// and release, on every platform.
  Hash equivalenceId() const;
};

/// Computes a program's hash, for Descriptor::hash, from its graph and its options. The order of
/// the calls affects the hash. For one thread at a time.
///
/// The hash also covers how the operators are connected. An operand that an earlier operator
/// produced is identified by that producer, so renaming the operand does not change the hash. The
/// names of the graph's own inputs and outputs do affect the hash.
class POPPACK_API ProgramHasher {
 public:
  /// Adds a node. Add each operator after the operators that produce its inputs.
  void addOperator(const Operator& op);
  /// Marks the operand called `name` as an output of the graph.
  void addOutput(const std::string& name);
  /// Adds anything else that the compiled code depends on, such as an option, a compiler's version
  /// or a constant.
  void addSetting(const std::string& key, const Attribute& value);

  /// The hash of everything that has been added so far.
  [[nodiscard]] Hash hash() const noexcept { return hash_; }

 private:
  Attribute origin(const std::string& operandName) const;
  void fold(const Attribute& step);

  Hash hash_;
  std::uint64_t operators_ = 0;
  std::unordered_map<std::string, Attribute> producers_;
};

}  // namespace poppack
