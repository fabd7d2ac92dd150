#include "convert/restore.hpp"

#include <map>

#include "convert/common/remainder.hpp"
#include "convert/gguf/gguf.hpp"
#include "convert/numpy/dtype.hpp"
#include "convert/numpy/npy.hpp"
#include "convert/safetensors/safetensors.hpp"

namespace poppack::convert {
namespace {

Contents readKeptHeader(const Section& remainder, Format format) {
  const Region bytes = regionOf(remainder);
  const std::uint64_t fileSize = originalFileSize(remainder);
  if (format == Format::Safetensors) return readSafetensors(bytes, fileSize);
  if (format == Format::Gguf) return readGguf(bytes, fileSize);
  const std::string_view name = remainder.name();
  return readNpy(bytes, fileSize, std::string(name.substr(name.find(':') + 1)));
}

bool agreeOn(const char* key, const Attributes& a, const Attributes& b) {
  return a.contains(key) == b.contains(key) && (!a.contains(key) || a.at(key) == b.at(key));
}

std::optional<FilePieces> interleave(const Section& remainder, const Contents& contents,
                                     const ExportJob& job) {
  if (contents.tensors.size() != job.tensors.size()) return std::nullopt;
  std::map<std::string_view, const OutgoingTensor*> byName;
  for (const OutgoingTensor& tensor : job.tensors) byName[tensor.name] = &tensor;

  // One chunk holds the padding of many tensors, and should be checked and decoded once.
  const Region rest = spooled(regionOf(remainder));
  FilePieces pieces;
  std::uint64_t position = 0;
  std::uint64_t used = 0;
  for (const StoredTensor& stored : contents.tensors) {
    const OutgoingTensor* tensor = byName[stored.name];
    if (tensor == nullptr || tensor->info != stored.info ||
        !agreeOn(kDtypeAttribute, tensor->attributes, stored.attributes)) {
      return std::nullopt;
    }
    pieces.push_back({rest.slice(used, stored.offset - position)});
    used += stored.offset - position;
    pieces.push_back({job.payloadOf(*tensor), stored.columnMajor ? stored.info.shape : Shape(),
                      stored.bigEndianWords});
    position = stored.offset + tensor->section.size();
  }
  pieces.push_back({rest.slice(used, rest.size() - used)});
  return pieces;
}

}  // namespace

std::optional<FilePieces> restoreOriginal(ExportJob& job, Format format) {
  const char* key = format == Format::Gguf ? kGgufAttribute : kMetadataAttribute;
  for (const Section& remainder : std::vector(job.remainders)) {
    if (remainderFormat(remainder) != format) continue;
    const Contents contents =
        withContext(remainder.toString(), [&] { return readKeptHeader(remainder, format); });
    if (format != Format::Npy && !agreeOn(key, contents.attributes, job.attributes)) continue;
    auto pieces = interleave(remainder, contents, job);
    if (!pieces) continue;

    if (format != Format::Npy) job.attributes.erase(key);
    for (OutgoingTensor& tensor : job.tensors) tensor.attributes.erase(kDtypeAttribute);
    std::erase_if(job.remainders,
                  [&](auto& other) { return other.digest() == remainder.digest(); });
    return pieces;
  }
  return std::nullopt;
}

FilePieces restoreFile(const Section& remainder, std::map<std::string, Section>& tensors,
                       const std::shared_ptr<detail::ReadAhead>& payloads) {
  const Contents contents = withContext(remainder.toString(), [&] {
    return readKeptHeader(remainder, remainderFormat(remainder).value());
  });
  ExportJob job{.payloads = payloads};
  for (const StoredTensor& stored : contents.tensors) {
    const auto found = tensors.extract(stored.name);
    if (!found || found.mapped().size() != stored.info.byteSize()) continue;
    const Section& tensor = found.mapped();
    job.tensors.push_back(
        {{stored.name, tensor.tensorInfo()}, tensor.descriptor().attributes, tensor});
  }
  if (auto pieces = interleave(remainder, contents, job)) return std::move(*pieces);
  fail(ErrorCode::Mismatch,
       "{} cannot be rebuilt, since its tensors were removed or changed their types or shapes; "
       "export to a .safetensors file instead",
       quote(originalFileName(remainder).value_or("")));
}

void writePieces(const FilePieces& pieces, Sink& out, Progress& progress) {
  const std::string name = out.name();
  for (const Transfer& piece : pieces) {
    piece.run([&](Bytes bytes) { withContext(name, [&] { out.write(bytes); }); }, progress);
  }
  withContext(name, [&] { out.commit(); });
}

}  // namespace poppack::convert
