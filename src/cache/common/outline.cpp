#include "cache/common/outline.hpp"

#include <algorithm>
#include <functional>

#include "cache/common/variable_mask.hpp"
#include "support/text.hpp"

namespace poppack::cache::detail {
namespace {

using List = Attribute::List;
using MakeLeaf = std::function<List(const std::string& name, const Attribute& value, bool)>;

constexpr std::size_t kPrivateDigits = 12;
constexpr std::size_t kLongestShown = 256;
constexpr std::size_t kLongTextKept = 64 << 10;  // For all the fields together.
constexpr std::size_t kTagAndLength = 5;
constexpr unsigned kDeepestMap = 8;

std::string hashOf(Bytes canonical, std::size_t digits) {
  return poppack::detail::hash128(canonical).toHex().substr(0, digits);
}

bool holdsVariables(std::string_view field) {
  return field == "env" || field == "environment" || field == "earlier_environments" ||
         field == "variables";
}

Attributes withLeaves(const Attributes& fields, const MakeLeaf& makeLeaf, unsigned depth = 0,
                      bool areVariables = false) {
  Attributes tree;
  for (const auto& [name, value] : fields) {
    const bool isVariable = areVariables || holdsVariables(name);
    if (const auto* map = std::get_if<Attributes>(&value.value());
        map != nullptr && depth < kDeepestMap) {
      tree[name] = withLeaves(*map, makeLeaf, depth + 1, isVariable);
    } else {
      tree[name] = makeLeaf(name, value, isVariable);
    }
  }
  return tree;
}

Outline outlineWith(const FullKey& key, const MakeLeaf& makeLeaf) {
  Attribute whole;
  try {
    whole = Attribute::fromCanonicalBytes(key.bytes);
  } catch (const Error& error) {
    // A key that is nested too deeply to decode still gives hits.
    if (error.code() != ErrorCode::LimitExceeded) throw;
    return Outline(List{"", Attributes()});
  }
  const auto& parts = whole.as<Attributes>();
  if (!parts.contains("version") || !parts.contains("fields")) {
    throw Error(ErrorCode::Corrupt, "its key has no version or no fields");
  }
  return Outline(
      List{parts.at("version"), withLeaves(parts.at("fields").as<Attributes>(), makeLeaf)});
}

class PrivateLeaves {
 public:
  List operator()(const std::string& name, const Attribute& value, bool isVariable) {
    const Attribute::Blob bytes = value.canonicalBytes();
    const std::string hash = hashOf(bytes, kPrivateDigits);
    const auto* text = std::get_if<std::string>(&value.value());
    if (isVariable || (text != nullptr && mask_.isVariable(name, *text))) return {hash};
    const bool isBlob = std::holds_alternative<Attribute::Blob>(value.value());
    if (!isBlob && bytes.size() <= kLongestShown) return {hash, masked(value), bytes.size()};

    List leaf{hash, fmt::format("({} bytes, hash {})", bytes.size() - kTagAndLength, hash),
              bytes.size()};
    if (isBlob || room_ == 0) return leaf;
    const std::string shown = text != nullptr ? "" : masked(value).toString();
    const std::string_view whole = text != nullptr ? *text : shown;
    leaf.emplace_back(mask_.applyTo(whole, room_));
    leaf.emplace_back(whole.size() > room_);
    room_ -= std::min(room_, whole.size());
    return leaf;
  }

 private:
  Attribute masked(const Attribute& value) const {
    if (const auto* text = std::get_if<std::string>(&value.value())) return mask_.applyTo(*text);
    if (const auto* blob = std::get_if<Attribute::Blob>(&value.value())) {
      return "(hash " + hashOf(*blob, kPrivateDigits) + ")";
    }
    if (const auto* items = std::get_if<List>(&value.value())) {
      List result;
      for (const Attribute& item : *items) result.push_back(masked(item));
      return result;
    }
    if (const auto* map = std::get_if<Attributes>(&value.value())) {
      Attributes result;
      for (const auto& [name, item] : *map) result[name] = masked(item);
      return result;
    }
    return value;
  }

  VariableMask mask_;
  std::size_t room_ = kLongTextKept;
};

const Attribute& itemOf(const Attribute& list, std::size_t index) {
  if (index >= list.as<List>().size()) throw Error(ErrorCode::Corrupt, "a key's outline is cut");
  return list.as<List>()[index];
}

Attribute shownValue(const Attribute& node) {
  if (const auto* map = std::get_if<Attributes>(&node.value())) {
    Attributes shown;
    for (const auto& [name, item] : *map) shown[name] = shownValue(item);
    return shown;
  }
  if (node.as<List>().size() > 1) return itemOf(node, 1);
  return "(hash " + itemOf(node, 0).as<std::string>() + ")";
}

void addFields(const Attributes& tree, const std::string& prefix,
               std::map<std::string, FieldOutline>& fields) {
  for (const auto& [name, node] : tree) {
    if (const auto* map = std::get_if<Attributes>(&node.value())) {
      addFields(*map, prefix + name + '.', fields);
      continue;
    }
    FieldOutline& field = fields[prefix + name];
    field.hash = itemOf(node, 0).as<std::string>();
    const std::size_t items = node.as<List>().size();
    if (items > 1) field.size = itemOf(node, 2).as<std::uint64_t>();
    const Attribute shown = shownValue(node);
    const bool isNote = items == 1 || field.size > kLongestShown;
    field.text = isNote ? poppack::detail::printable(shown.as<std::string>()) : shown.toString();
    if (items <= 3) continue;
    field.longText = itemOf(node, 3).as<std::string>();
    field.isCut = itemOf(node, 4).as<bool>();
  }
}

}  // namespace

std::string sharedHashOf(Bytes value) { return hashOf(value, 4); }

Outline Outline::toShare(const FullKey& key) {
  return outlineWith(key, [](const std::string& /*name*/, const Attribute& value, bool) {
    return List{sharedHashOf(value.canonicalBytes())};
  });
}

Outline Outline::toKeepPrivate(const FullKey& key) { return outlineWith(key, PrivateLeaves()); }

std::string Outline::version() const { return itemOf(stored_, 0).as<std::string>(); }

Key Outline::shownKey() const { return shownValue(itemOf(stored_, 1)).as<Attributes>(); }

std::map<std::string, FieldOutline> Outline::fields() const {
  const Attribute named = version();
  std::map<std::string, FieldOutline> fields{
      {"(version)", {hashOf(named.canonicalBytes(), kPrivateDigits), named.toString()}}};
  addFields(itemOf(stored_, 1).as<Attributes>(), "", fields);
  return fields;
}

}  // namespace poppack::cache::detail
