#include "fields.hpp"
#include "poppack/sign.hpp"

namespace poppack::conformance {
namespace {

Metadata::Options optionsIn(const Attribute::List& list) {
  Metadata::Options options;
  for (const Attribute& item : list) {
    const auto& pair = item.as<Attribute::List>();
    options.emplace_back(pair[0].as<std::string>(), pair[1].as<std::string>());
  }
  return options;
}

TensorInfo infoFrom(const Fields& info) {
  return {ElementType(info.text("type"), numberIn(info["block_elements"]),
                      numberIn(info["block_bytes"])),
          numbersIn<std::uint64_t>(info.list("shape"))};
}

Metadata metadataFrom(const Fields& fields) {
  Metadata metadata{.flow = {numbersIn(fields.list("load")), numbersIn(fields.list("main")),
                             numbersIn(fields.list("save"))},
                    .replicationFactor = numberIn(fields["replication_factor"]),
                    .deviceCount = numberIn(fields["device_count"]),
                    .processCount = numberIn(fields["process_count"]),
                    .training = fields.flag("training"),
                    .iterations = numberIn<std::uint64_t>(fields["iterations"]),
                    .seedHandle = fields.text("seed_handle"),
                    .engineOptions = optionsIn(fields.list("engine_options")),
                    .deviceOptions = optionsIn(fields.list("device_options"))};
  for (const Attribute& item : fields.list("anchors")) {
    const Fields anchor(item);
    metadata.anchors.push_back({anchor.text("name"), anchor.text("handle"),
                                infoFrom(Fields(anchor["tensor"])),
                                numberIn<Direction>(anchor["direction"]),
                                anchor.flag("per_replica"), numbersIn(anchor.list("programs"))});
  }
  for (const Attribute& item : fields.list("program_names")) {
    const auto& pair = item.as<Attribute::List>();
    metadata.flow.names[numberIn(pair[0])] = pair[1].as<std::string>();
  }
  return metadata;
}

SectionId addSection(Writer& out, const Fields& section, const std::vector<SectionId>& earlier) {
  const Fields said(valueInHex(section.text("descriptor")));
  const Descriptor descriptor{
      said.text("name"),
      said.text("program"),
      said.text("format"),
      targetFrom(Fields(said["target"])),
      said.has("hash") ? std::optional(Hash::fromHex(said.text("hash"))) : std::nullopt,
      numberIn(said["replica_groups"]),
      said["attributes"].as<Attributes>()};
  const auto info =
      said.has("tensor") ? std::optional(infoFrom(Fields(said["tensor"]))) : std::nullopt;
  if (section.has("tied_to")) {
    const auto original = static_cast<std::size_t>(section["tied_to"].as<std::int64_t>());
    return out.addAlias(descriptor, earlier.at(original), info);
  }
  const Payload payload = Payload::from(section.text("payload"));
  const auto kind = numberIn<Kind>(said["kind"]);
  if (kind == Kind::Metadata)
    return out.addMetadata(descriptor, metadataFrom(Fields(said["metadata"])));
  return out.add(kind, descriptor, info, payload);
}

}  // namespace

void actAsWriter(const Fields& request) {
  const std::string& file = request.text("file");
  if (request.text("op") == "recover") {
    recover(file, request.text("to"));
    return;
  }
  WriterOptions options{.compression =
                            request.flag("compress") ? Compression::Zstd : Compression::None};
  if (request.text("op") == "repack")
    return repack(Reader(file), request.text("to"), {.writer = options});

  options.attributes = valueInHex(request.text("attributes")).as<Attributes>();
#ifdef POPPACK_WITH_SIGN
  if (request.has("signing_key"))
    options.signingKey = sign::PrivateKey::fromFile(request.text("signing_key"));
#endif
  Writer out = request.flag("append") ? Writer::append(file, options) : Writer(file, options);
  std::vector<SectionId> added;
  for (const Attribute& section : request.list("sections")) {
    added.push_back(addSection(out, Fields(section), added));
  }
  out.close();
}

}  // namespace poppack::conformance
