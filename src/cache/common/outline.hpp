#pragma once

#include <map>
#include <string>

#include "cache/common/full_key.hpp"

namespace poppack::cache::detail {

/// What an entry may hold in place of a value: too little of its hash to confirm a guess.
std::string sharedHashOf(Bytes value);

/// What an Outline says of one value that is not a map.
struct FieldOutline {
  std::string hash{};  ///< The first hex digits of the value's hash.
  std::string text{};  ///< For people: the value, or else its hash.
  std::uint64_t size = 0;
  std::string longText{};  ///< The start of a value that is too long for `text`.
  bool isCut = true;       ///< Whether the value goes on after `longText`.
};

/// What is kept of a key, to tell people how keys differ: see spec/cache.md. An outline that was
/// decoded may be malformed, and its methods then throw.
class Outline {
 public:
  /// For an entry: the names of the fields, and sharedHashOf() each value.
  static Outline toShare(const FullKey& key);
  /// For a file that only this user can read: also the text, less the values of variables.
  static Outline toKeepPrivate(const FullKey& key);

  explicit Outline(Attribute stored) : stored_(std::move(stored)) {}
  const Attribute& stored() const noexcept { return stored_; }

  std::string version() const;
  /// The key, with a note such as "(hash 3fa2)" in place of each value that was not kept.
  Key shownKey() const;
  /// With the version as "(version)", and the fields of a map as "map.field".
  std::map<std::string, FieldOutline> fields() const;

 private:
  Attribute stored_;
};

}  // namespace poppack::cache::detail
