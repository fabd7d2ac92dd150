#include <fstream>
#include <sstream>

#include "c_adapter/calls.hpp"

namespace poppack::conformance {
namespace {

std::string hashText(const poppack_hash& hash) { return Hash(hash.high, hash.low).toHex(); }

Attribute mapIn(poppack_text json) {
  return json.size == 0 ? Attributes() : fromJson(textOf(json));
}

// Metadata's JSON has plain numbers, and its canonical form unsigned ones.
Attribute withUnsignedNumbers(const Attribute& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value.value()))
    return static_cast<std::uint64_t>(*number);
  Attribute::Value copy = value.value();
  if (auto* list = std::get_if<Attribute::List>(&copy)) {
    for (Attribute& item : *list) item = withUnsignedNumbers(item);
    return *list;
  }
  auto* map = std::get_if<Attributes>(&copy);
  if (map == nullptr) return value;
  for (auto& [key, item] : *map) item = withUnsignedNumbers(item);
  return *map;
}

Attribute canonicalOf(const poppack_descriptor& own) {
  Attributes properties;
  for (const auto& [key, value] : std::span(own.target.properties, own.target.property_count)) {
    properties[textOf(key)] = textOf(value);
  }
  Attribute::List features;
  for (const poppack_text one : std::span(own.target.features, own.target.feature_count)) {
    features.emplace_back(textOf(one));
  }
  const Attributes tensor{{"type", textOf(own.element_type)},
                          {"block_elements", own.block_elements},
                          {"block_bytes", own.block_bytes},
                          {"shape", Attribute::List(own.shape, own.shape + own.rank)}};
  return Attributes{
      {"kind", own.kind},
      {"name", textOf(own.name)},
      {"program", textOf(own.program)},
      {"format", textOf(own.format)},
      {"target", Attributes{{"properties", properties}, {"features", features}}},
      {"hash", own.hash == nullptr ? Attribute() : hashText(*own.hash)},
      {"attributes", mapIn(own.attributes)},
      {"tensor", own.element_type.size == 0 ? Attribute() : tensor},
      {"replica_groups", own.replica_groups},
      {"metadata",
       own.metadata.size == 0 ? Attribute() : withUnsignedNumbers(mapIn(own.metadata))}};
}

poppack_section_info infoOf(const poppack_section* section) {
  auto info = POPPACK_INIT(poppack_section_info);
  check(poppack_section_describe(section, nullptr, &info));
  return info;
}

Attributes describeFound(const poppack_section* section) {
  auto descriptor = POPPACK_INIT(poppack_descriptor);
  auto info = POPPACK_INIT(poppack_section_info);
  check(poppack_section_describe(section, &descriptor, &info));
  return {{"descriptor", hexOf(canonicalOf(descriptor).canonicalBytes())},
          {"digest", hashText(info.digest)}};
}

Attribute sha256Of(const poppack_reader* reader, poppack_section* section) try {
  poppack_view view{};
  check(poppack_reader_load(reader, &section, 1, POPPACK_LOAD_COPY, nullptr, &view));
  const std::string sum = sha256HexOf({view.data, view.size});
  poppack_view_release(&view);
  return sum;
} catch (const Error& error) {
  if (error.code() != ErrorCode::Unsupported) throw;
  return nullptr;
}

Attributes describeSegment(const poppack_reader* reader, std::size_t index,
                           const Attribute::List& sections) {
  auto info = POPPACK_INIT(poppack_segment_info);
  check(poppack_reader_segment(reader, index, &info));
  Attributes programs;
  for (const auto& [name, hash] : std::span(info.programs, info.program_count))
    programs[textOf(name)] = hashText(hash);
  return {{"attributes",
           info.attributes.size == 0 ? "" : hexOf(mapIn(info.attributes).canonicalBytes())},
          {"programs", programs},
          {"sections", sections}};
}

poppack_reader_info infoOf(const poppack_reader* reader) {
  auto info = POPPACK_INIT(poppack_reader_info);
  check(poppack_reader_describe(reader, &info));
  return info;
}

Attributes readAll(const poppack_reader* reader) {
  const poppack_reader_info counts = infoOf(reader);
  std::vector<Attribute::List> bySegment(counts.segment_count);
  for (std::size_t i = 0; i < counts.section_count; ++i) {
    poppack_section* section = nullptr;
    check(poppack_reader_section(reader, i, &section));
    const Handle<poppack_section> owner(section, poppack_section_free);
    const poppack_section_info info = infoOf(section);
    Attribute::List& listed = bySegment.at(info.segment);
    Attributes one = describeFound(section);
    one["size"] = static_cast<std::int64_t>(info.size);
    one["sha256"] = sha256Of(reader, section);
    one["tied_to"] = nullptr;
    if (info.tied_to != SIZE_MAX)
      one["tied_to"] = static_cast<std::int64_t>(info.tied_to - (i - listed.size()));
    listed.emplace_back(std::move(one));
  }
  Attribute::List segments;
  for (const auto& sections : bySegment)
    segments.emplace_back(describeSegment(reader, segments.size(), sections));
  return withSigner({{"segments", segments}}, textOf(counts.signed_by));
}

Attributes find(const poppack_reader* reader, const Fields& request, std::size_t fallback = 0) {
  auto scope = POPPACK_INIT(poppack_scope);
  scope.fallback = fallback;
  if (request.has("program")) scope.program = toC(request.text("program"));
  if (request.has("device_name")) scope.device = request.text("device_name").c_str();
  std::optional<GivenTarget> device;
  const poppack_target target =
      request.has("device") ? device.emplace(request["device"]).get() : poppack_target{};
  if (device) scope.target = &target;
  const auto kind = static_cast<std::uint32_t>(request["kind"].as<std::int64_t>());
  poppack_section* section = nullptr;
  check(poppack_reader_find(reader, kind, toC(request.text("name")), &scope, &section));
  const Handle<poppack_section> owner(section, poppack_section_free);
  return describeFound(section);
}

Attributes choose(const poppack_reader* reader, const Fields& request) {
  Attribute::List digests;
  try {
    while (true) digests.push_back(find(reader, request, digests.size()).at("digest"));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::NotFound) throw;
  }
  return {{"variants", digests}};
}

std::string pemIn(const Attribute::List& paths) {
  std::ostringstream pem;
  for (const Attribute& path : paths) pem << std::ifstream(path.as<std::string>()).rdbuf();
  return pem.str();
}

Attributes probeFile(const poppack_input& input, const char* keys) try {
  auto expected = POPPACK_INIT(poppack_expectations);
  expected.trusted_keys_pem = keys;
  expected.kinds = 1 << POPPACK_KIND_EXECUTABLE;
  poppack_hash hash{};
  std::int32_t hasHash = 0;
  check(poppack_probe(&input, &expected, nullptr, &hash, &hasHash));
  return {{"hash", hasHash != 0 ? Attribute(hashText(hash)) : nullptr}};
} catch (const Error& error) {
  // That is the error for a file with no executable, and for an incomplete one.
  if (error.code() != ErrorCode::NotFound) throw;
  return {{"hash", nullptr}};
}

}  // namespace

std::optional<Attributes> answerAsReader(const Fields& request) {
  const std::string& op = request.text("op");
  const poppack_input input = inputAt(request.text("file"));
  auto options = POPPACK_INIT(poppack_read_options);
  std::vector<const char*> bases;
  if (request.has("bases")) {
    for (const Attribute& path : request.list("bases"))
      bases.push_back(path.as<std::string>().c_str());
  }
  options.bases = bases.data();
  options.base_count = bases.size();
  const std::string keys = request.has("keys") ? pemIn(request.list("keys")) : "";
  if (!keys.empty()) options.trusted_keys_pem = keys.c_str();
  const std::string choice = request.has("on_conflict") ? request.text("on_conflict") : "";
  if (choice == "first") options.on_conflict = POPPACK_CONFLICT_FIRST;
  if (choice == "last") options.on_conflict = POPPACK_CONFLICT_LAST;
  const auto open = [&] { return openReader(request.text("file"), &options); };

  if (op == "probe") return probeFile(input, options.trusted_keys_pem);
  if (op == "read") return readAll(open().get());
  if (op == "find") return find(open().get(), request);
  if (op == "choose") return choose(open().get(), request);
  if (op == "hash") {
    poppack_hash hash{};
    check(poppack_reader_hash(open().get(), toC(request.text("program")), &hash));
    return {{{"hash", hashText(hash)}}};
  }
  if (op != "verify") return std::nullopt;
  check(poppack_verify(&input, &options, nullptr));
  return withSigner({}, keys.empty() ? "" : textOf(infoOf(open().get()).signed_by));
}

}  // namespace poppack::conformance
