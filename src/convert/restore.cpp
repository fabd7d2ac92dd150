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
  const Region bytes = Region::of(remainder);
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
  Progress unreported({});
  const Region rest = withRandomAccess(Region::of(remainder), unreported);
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
        within(remainder.toString(), [&] { return readKeptHeader(remainder, format); });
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

}  // namespace poppack::convert
