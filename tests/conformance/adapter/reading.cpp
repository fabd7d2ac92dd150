#include <algorithm>

#include "fields.hpp"
#include "poppack/sign.hpp"

namespace poppack::conformance {
namespace {

Attributes describeFound(const Section& section) {
  return {{"descriptor", hexOf(section.canonical().canonicalBytes())},
          {"digest", section.digest().toHex()}};
}

Attribute sha256Of(const Section& section) try {
  return sha256HexOf(section.load());
} catch (const Error& error) {
  if (error.code() != ErrorCode::Unsupported) throw;
  return nullptr;
}

Attribute::List listSections(const std::vector<Section>& sections) {
  Attribute::List listed;
  for (const Section& section : sections) {
    Attributes one = describeFound(section);
    one["size"] = static_cast<std::int64_t>(section.size());
    one["sha256"] = sha256Of(section);
    one["tied_to"] = nullptr;
    if (section.layout() == Layout::Alias) {
      one["tied_to"] = std::ranges::find(sections, *section.original()) - sections.begin();
    }
    listed.emplace_back(std::move(one));
  }
  return listed;
}

Attributes readAll(const Reader& reader) {
  const std::vector<SegmentInfo> segments = reader.segments();
  std::vector<std::vector<Section>> bySegment(segments.size());
  for (const Section& section : reader.sections()) bySegment[section.segment()].push_back(section);
  Attribute::List listed;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    Attributes programs;
    for (const auto& [name, hash] : segments[i].programs) programs[name] = hash.toHex();
    const Attributes& attributes = segments[i].attributes;
    listed.emplace_back(Attributes{
        {"attributes", attributes.empty() ? "" : hexOf(Attribute(attributes).canonicalBytes())},
        {"programs", programs},
        {"sections", listSections(bySegment[i])}});
  }
  const std::vector<std::string> signers = reader.signedBy();
  return withSigner({{"segments", listed}}, signers.empty() ? "" : signers[0]);
}

Trust trustIn([[maybe_unused]] const Fields& request) {
#ifdef POPPACK_WITH_SIGN
  if (request.has("keys")) {
    sign::TrustedKeys keys;
    for (const Attribute& path : request.list("keys"))
      keys.addFile(detail::toPath(path.as<std::string>()));
    return keys;
  }
#endif
  return {};
}

ReaderOptions optionsIn(const Fields& request) {
  ReaderOptions options{.trustedKeys = trustIn(request)};
  if (!request.has("bases")) return options;
  for (const Attribute& path : request.list("bases"))
    options.bases.emplace_back(path.as<std::string>());
  return options;
}

Reader openAsAsked(const Fields& request) {
  const std::string& choice = request.text("on_conflict");
  return Reader(request.text("file"), {.onConflict = choice == "first"  ? OnConflict::First
                                                     : choice == "last" ? OnConflict::Last
                                                                        : OnConflict::Error});
}

Attributes findAsAsked(const Fields& request) {
  Scope scope;
  if (request.has("program")) scope.program = request.text("program");
  if (request.has("device")) scope.targets = {targetFrom(Fields(request["device"]))};
  const auto kind = static_cast<Kind>(request["kind"].as<std::int64_t>());
  return describeFound(openAsAsked(request).get(kind, request.text("name"), scope));
}

Attributes chooseAsAsked(const Fields& request) {
  Scope scope{.targets = targetsOf(request.text("device_name"))};
  if (request.has("program")) scope.program = request.text("program");
  const auto kind = static_cast<Kind>(request["kind"].as<std::int64_t>());
  Attribute::List digests;
  for (const Section& one :
       Reader(request.text("file")).findAll(kind, request.text("name"), scope)) {
    digests.emplace_back(one.digest().toHex());
  }
  return {{"variants", digests}};
}

Attributes probeAsAsked(const Fields& request) {
  const std::string& file = request.text("file");
  const ProbeResult result =
      probe(file, {.kinds = {Kind::Executable}, .trustedKeys = trustIn(request)});
  // That is the error for a file with no executable, and for an incomplete one.
  if (!result && result.error->code() != ErrorCode::NotFound) throw Error(*result.error);
  const std::optional<Hash> hash =
      request.has("keys") ? result.hash : Reader::checkFileForValidExecutable(file);
  return {{"hash", hash ? Attribute(hash->toHex()) : nullptr}};
}

}  // namespace

std::optional<Attributes> answerAsReader(const Fields& request) {
  const std::string& op = request.text("op");
  const std::string& file = request.text("file");
  if (op == "read") return readAll(Reader(file, optionsIn(request)));
  if (op == "find") return findAsAsked(request);
  if (op == "choose") return chooseAsAsked(request);
  if (op == "hash") {
    return {{{"hash", openAsAsked(request).readExecutableHash(request.text("program")).toHex()}}};
  }
  if (op == "verify") return withSigner({}, verify(file, optionsIn(request)));
  if (op == "probe") return probeAsAsked(request);
  return std::nullopt;
}

}  // namespace poppack::conformance
