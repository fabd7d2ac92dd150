#include "cache/local/miss_log.hpp"

#include <algorithm>

namespace poppack::cache::detail {
namespace {

constexpr std::size_t kLongTextKept = 64 << 10;  // For all the fields of a record together.

void addOutline(const std::string& name, const Attribute& value, KeyOutline& outline) {
  if (const auto* map = std::get_if<Attributes>(&value.value())) {
    const std::string prefix = name + '.';
    for (const auto& [key, item] : *map) addOutline(prefix + key, item, outline);
    return;
  }
  const Attribute::Blob bytes = value.canonicalBytes();
  FieldOutline& field = outline[name];
  field.size = bytes.size();
  if (constexpr std::size_t kLongestShown = 256; field.size <= kLongestShown) {
    field.text = value.toString();
  } else {
    field.text = "(" + std::to_string(field.size - kTagAndLength) + " bytes, hash " +
                 idOf(bytes).toHex().substr(0, 12) + ")";
    const auto* text = std::get_if<std::string>(&value.value());
    if (std::holds_alternative<Attribute::Blob>(value.value())) return;
    field.longText = (text != nullptr ? *text : value.toString()).substr(0, kLongTextKept);
  }
}

Attribute::Blob encodeMiss(const MissRecord& record) {
  Attributes outline;
  std::size_t room = kLongTextKept;
  for (const auto& [name, field] : record.outline) {
    const std::string kept = field.longText.substr(0, room);
    room -= kept.size();
    outline[name] = Attribute::List{field.text, field.size, kept};
  }
  return Attribute(Attribute::List{record.id.toHex(),
                                   std::chrono::nanoseconds(record.time.time_since_epoch()).count(),
                                   record.reason, outline})
      .canonicalBytes();
}

MissRecord decodeMiss(Bytes bytes) {
  const auto parts = Attribute::fromCanonicalBytes(bytes).as<Attribute::List>();
  using Clock = std::chrono::system_clock;
  MissRecord record{Hash::fromHex(parts.at(0).as<std::string>()),
                    Clock::time_point(std::chrono::floor<Clock::duration>(
                        std::chrono::nanoseconds(parts.at(1).as<std::int64_t>()))),
                    parts.at(2).as<std::string>(),
                    {}};
  for (const auto& [name, value] : parts.at(3).as<Attributes>()) {
    const auto& field = value.as<Attribute::List>();
    record.outline[name] = {field.at(0).as<std::string>(), field.at(1).as<std::uint64_t>(),
                            field.size() > 2 ? field[2].as<std::string>() : ""};
  }
  return record;
}

}  // namespace

KeyOutline outlineOf(const FullKey& key) {
  const Attributes whole = key.decoded();
  KeyOutline outline;
  addOutline("(version)", whole.at("version"), outline);
  for (const auto& [name, value] : whole.at("fields").as<Attributes>()) {
    addOutline(name, value, outline);
  }
  return outline;
}

void logMiss(const Directory& directory, std::uint64_t Ledger::*counter, const MissRecord& record) {
  const std::optional<Ledger> ledger =
      updateLedger(directory, [&](Ledger& totals) { ++(totals.*counter); });
  const std::uint64_t number =
      ledger ? ledger->misses + ledger->uncacheable + ledger->incomplete : record.id.low;
  publish(directory.missPath(number % kMissesKept), encodeMiss(record));
}

std::vector<MissRecord> readMissLog(const Directory& directory) {
  std::vector<MissRecord> records;
  for (std::uint64_t slot = 0; slot < kMissesKept; ++slot) {
    try {
      if (const auto bytes = readWhole(directory.missPath(slot)))
        records.push_back(decodeMiss(*bytes));
    } catch (const std::exception&) {
      // Cut by a crash. The others are still worth showing.
    }
  }
  std::ranges::sort(records, std::greater(), &MissRecord::time);
  return records;
}

}  // namespace poppack::cache::detail
