#include "poppack/operator.hpp"

#include "support/hashing.hpp"
#include "support/text.hpp"

namespace poppack {
namespace {

using namespace detail;
using Operands = std::map<std::uint32_t, Operand>;

enum class Names { Kept, LeftOut };

Attribute operandsForm(const Operands& operands, Names names) {
  Attribute::List list;
  for (const auto& [position, operand] : operands) {
    const ElementType& type = operand.info.type;
    Attributes form{{"position", std::int64_t{position}}, {"type", type.name()}};
    Attribute::List shape;
    for (const std::uint64_t extent : operand.info.shape) {
      shape.push_back(extent > INT64_MAX ? Attribute(extent) : static_cast<std::int64_t>(extent));
    }
    form["shape"] = std::move(shape);
    if (!type.standard()) {
      form["block_elements"] = std::int64_t{type.blockElements()};
      form["block_bytes"] = std::int64_t{type.blockBytes()};
    }
    if (names == Names::Kept) form["name"] = operand.name;
    list.emplace_back(std::move(form));
  }
  return list;
}

// Ids are promised for good, and this is what they hash: see spec/operators.md.
Attribute operatorForm(const Operator& op, Names names) {
  Attributes form{{"domain", op.domain},
                  {"type", op.type},
                  {"version", op.version},
                  {"inputs", operandsForm(op.inputs, names)},
                  {"outputs", operandsForm(op.outputs, names)},
                  {"attributes", op.attributes}};
  if (names == Names::Kept) form["name"] = op.name;
  return form;
}

std::string operandLines(const char* role, const Operands& operands) {
  return join(operands, "", [&](const auto& entry) {
    return fmt::format("\n  {} {}: {} {}", role, entry.first, quote(entry.second.name),
                       entry.second.info.toString());
  });
}

}  // namespace

std::string Operator::toString() const {
  const auto attributeLine = [](const auto& entry) {
    return fmt::format("\n  {} = {}", printable(entry.first), entry.second.toString());
  };
  return fmt::format("{}:{} {}{}{}{}", printable(domain.empty() ? type : domain + '.' + type),
                     version, quote(name), operandLines("input", inputs),
                     operandLines("output", outputs), join(attributes, "", attributeLine));
}

Attribute Operator::describe() const { return operatorForm(*this, Names::Kept); }

Hash Operator::equivalenceId() const {
  return hash128(operatorForm(*this, Names::LeftOut).canonicalBytes());
}

void ProgramHasher::addOperator(const Operator& op) {
  Attribute::List origins;
  for (const auto& [position, operand] : op.inputs) origins.push_back(origin(operand.name));
  fold(Attribute::List{"operator", op.equivalenceId().toHex(), std::move(origins)});
  for (const auto& [position, operand] : op.outputs) {
    producers_[operand.name] = Attribute::List{operators_, position};
  }
  ++operators_;
}

void ProgramHasher::addOutput(const std::string& name) {
  fold(Attribute::List{"output", name, origin(name)});
}

void ProgramHasher::addSetting(const std::string& key, const Attribute& value) {
  fold(Attribute::List{"setting", key, value});
}

Attribute ProgramHasher::origin(const std::string& operandName) const {
  const auto producer = producers_.find(operandName);
  return producer == producers_.end() ? Attribute(operandName) : producer->second;
}

void ProgramHasher::fold(const Attribute& step) {
  hash_ = hash128(Attribute(Attribute::List{hash_.toHex(), step}).canonicalBytes());
}

}  // namespace poppack
