#include "cache/common/entry_copy.hpp"

#include "cache/common/warnings.hpp"
#include "poppack/rewrite.hpp"
#include "support/content.hpp"

namespace poppack::cache::detail {
namespace {

// The first form of an OpenCL entry repeats the build options in its notes.
void addNotesWithoutText(Writer& writer, const Reader& entry) {
  constexpr const char* kNotes = "opencl.notes";
  const std::optional<Section> section = entry.find(Kind::Opaque, kNotes, {.program = ""});
  if (!section) return;
  auto notes = Attribute::fromCanonicalBytes(poppack::detail::contentOf(*section)).as<Attributes>();
  if (const auto options = notes.extract("options")) {
    notes["options_hash"] = sharedHashOf(options.mapped().as<std::string>());
  }
  writer.addOpaque({.name = kNotes}, Attribute(notes).canonicalBytes());
}

View rewritten(const auto& rewrite, const Reader& entry, const Signer& signer) {
  return entryWrittenBy([&](const Output& out) {
    rewrite(entry, out, {.deduplicate = false, .writer = {.signingKey = signer}});
  });
}

}  // namespace

View signedCopy(const View& file, const Signer& signer) {
  return rewritten(repack, openEntry(entryInput(file)), signer);
}

View copyToShare(const CheckedEntry& entry, const Signer& signer) {
  if (!entry.textOfKey) return signer ? signedCopy(entry.file, signer) : entry.file;
  const View replacements = writeEntry(
      *entry.textOfKey, [&](Writer& writer) { addNotesWithoutText(writer, entry.reader); });
  const Reader both({entryInput(replacements), entryInput(entry.withoutSignatures)},
                    {.onConflict = OnConflict::First, .allowUnsigned = true});
  return rewritten(poppack::merge, both, signer);
}

void failForWantOfSigner(const std::string& name) {
  fail(ErrorCode::Untrusted, "{}: a copy would have no signature; give a signing key", name);
}

std::optional<Error> faultOfEntry(std::string_view verdict, const std::function<void()>& check) {
  std::optional<Error> fault = failureOf(check);
  if (!fault) return fault;
  if (fault->code() == ErrorCode::Io || fault->code() == ErrorCode::OutOfMemory)
    throw Error(*fault);
  logWarning(fmt::format("{}: {}", verdict, fault->what()));
  return fault;
}

}  // namespace poppack::cache::detail
