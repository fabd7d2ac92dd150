#include "remainder.hpp"

#include <algorithm>
#include <map>

#include "gguf.hpp"
#include "identify.hpp"
#include "npy.hpp"
#include "numpy_dtype.hpp"
#include "safetensors.hpp"

namespace poppack::convert {
namespace {

constexpr const char* kFileSize = "file_size";
constexpr const char* kTrailingBytes = "trailing_bytes";

std::string remainderFormatName(Format format) { return say("{}.remainder", nameOf(format)); }

// Imports of different tensors get different names, so that they can be merged.
std::string remainderName(Format format, std::string_view firstTensor) {
  return say("{}:{}", nameOf(format), firstTensor);
}

std::uint64_t countAttribute(const Section& section, const char* name) {
  const Attribute value = section.descriptor().attributes[name];
  const auto* count = std::get_if<std::uint64_t>(&value.value());
  return count != nullptr ? *count : 0;
}

Contents readKeptHeader(const Section& remainder, Format format) {
  const Region bytes = Region::of(remainder);
  const std::uint64_t fileSize = countAttribute(remainder, kFileSize);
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
    pieces.push_back({Region::of(tensor->section), stored.columnMajor ? stored.info.shape : Shape(),
                      stored.bigEndianWords});
    position = stored.offset + tensor->section.size();
  }
  pieces.push_back({rest.slice(used, rest.size() - used)});
  return pieces;
}

}  // namespace

void addRemainder(ImportPlan& plan, Format format, const Region& file, const Contents& contents) {
  std::vector<Region> gaps;
  std::uint64_t position = 0;
  for (const StoredTensor& tensor : contents.tensors) {
    gaps.push_back(file.slice(position, tensor.offset - position));
    position = tensor.offset + tensor.info.byteSize();
  }
  gaps.push_back(file.slice(position, file.size() - position));

  Descriptor descriptor{
      .name = remainderName(format, contents.tensors.empty() ? "" : contents.tensors[0].name),
      .format = remainderFormatName(format),
      .attributes = {{kFileSize, file.size()}}};
  if (const std::uint64_t trailing = file.size() - contents.end; trailing != 0) {
    descriptor.attributes[kTrailingBytes] = trailing;
    plan.notes.push_back(say("{}: its last {} bytes are in no tensor; they are kept in opaque {}",
                             file.name(), trailing, quote(descriptor.name)));
  }
  plan.items.push_back({descriptor, std::nullopt, {Region::joined(std::move(gaps), file.name())}});
}

std::optional<Format> remainderFormat(const Section& section) {
  if (section.kind() != Kind::Opaque) return std::nullopt;
  const std::string stated = section.descriptor().format;
  for (const Format format : {Format::Safetensors, Format::Gguf, Format::Npy}) {
    if (stated == remainderFormatName(format)) return format;
  }
  return std::nullopt;
}

std::uint64_t trailingBytes(const Section& remainder) {
  return countAttribute(remainder, kTrailingBytes);
}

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
