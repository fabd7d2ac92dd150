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

struct Operand {
  std::string name{};
  TensorInfo info{};
};

/// One node of a graph, described once, for people, for JSON and for hashing.
struct POPPACK_API Operator {
  std::string name{};
  std::string domain{};
  std::string type{};
  std::int64_t version = 1;
  /// By position. An optional operand that is absent leaves a gap.
  std::map<std::uint32_t, Operand> inputs{};
  std::map<std::uint32_t, Operand> outputs{};
  Attributes attributes{};

  /// Sets an optional attribute, or removes it if `value` is empty.
  template <typename T>
  void setOptional(const std::string& key, const std::optional<T>& value) {
    if (value) {
      attributes.insert_or_assign(key, Attribute(*value));
    } else {
      attributes.erase(key);
    }
  }

  /// Several lines for people, safe to print.
  std::string toString() const;
  /// All of it as a map: give that to toJson(), or store it on a section.
  Attribute describe() const;
  /// Equal for operators that differ at most in their own names and those of their operands. It is
  /// exact for floats, and the same in every run and release, on every platform.
  Hash equivalenceId() const;
};

/// Folds a graph and its options into a program's hash. The order of the calls counts.
///
/// It covers the wiring too. An operand that an earlier operator produced is known by its producer,
/// whatever it is called; any other input, and each output of the graph, is known by its name.
class POPPACK_API ProgramHasher {
 public:
  void addOperator(const Operator& op);
  /// Makes the operand called `name` a result of the graph.
  void addOutput(const std::string& name);
  /// Anything else that the compiled code depends on: an option, a compiler's version, a constant.
  void addSetting(const std::string& key, const Attribute& value);

  Hash hash() const noexcept { return hash_; }

 private:
  Attribute origin(const std::string& operandName) const;
  void fold(const Attribute& step);

  Hash hash_;
  std::uint64_t operators_ = 0;
  std::unordered_map<std::string, Attribute> producers_;
};

}  // namespace poppack
