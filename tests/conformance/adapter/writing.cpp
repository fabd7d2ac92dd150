#include "fields.hpp"
#include "poppack/json.hpp"
#include "poppack/sign.hpp"

namespace poppack::conformance {
namespace {

TensorInfo infoFrom(const Fields& info) {
  return {ElementType(info.text("type"), numberIn(info["block_elements"]),
                      numberIn(info["block_bytes"])),
          numbersIn<std::uint64_t>(info.list("shape"))};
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
    return out.addMetadata(descriptor, metadataFrom(said["metadata"].as<Attributes>()));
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
  if (request.has("cross_compress")) options.compression = Compression::Cross;
  if (request.text("op") == "repack")
    return repack(Reader(file), request.text("to"), {.writer = options});

  options.attributes = valueInHex(request.text("attributes")).as<Attributes>();
#ifdef POPPACK_WITH_SIGN
  if (request.has("signing_key"))
    options.signingKey = sign::PrivateKey::fromFile(detail::toPath(request.text("signing_key")));
#endif
  Writer out = request.flag("append") ? Writer::append(detail::toPath(file), options)
                                      : Writer(file, options);
  std::vector<SectionId> added;
  for (const Attribute& section : request.list("sections")) {
    added.push_back(addSection(out, Fields(section), added));
  }
  out.close();
}

}  // namespace poppack::conformance
