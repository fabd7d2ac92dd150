#include "convert/common/remainder.hpp"

#include "convert/common/identify.hpp"

namespace poppack::convert {
namespace {

constexpr const char* kFileName = "file_name";
constexpr const char* kFileSize = "file_size";
constexpr const char* kTrailingBytes = "trailing_bytes";

std::string remainderFormatName(Format format) {
  return fmt::format("{}.remainder", nameOf(format));
}

// Imports of different tensors get different names, so that they can be merged.
std::string remainderName(Format format, std::string_view firstTensor) {
  return fmt::format("{}:{}", nameOf(format), firstTensor);
}

std::uint64_t countAttribute(const Section& section, const char* name) {
  const Attribute value = section.descriptor().attributes[name];
  const auto* count = std::get_if<std::uint64_t>(&value.value());
  return count != nullptr ? *count : 0;
}

}  // namespace

void addRemainder(ImportPlan& plan, Format format, const Region& file, const Contents& contents,
                  const std::string& name) {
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
  if (!name.empty()) {
    descriptor.attributes[kFileName] = name;
    plan.keptFiles.insert(name);
  }
  if (const std::uint64_t trailing = file.size() - contents.end; trailing != 0) {
    descriptor.attributes[kTrailingBytes] = trailing;
    plan.notes.push_back(
        fmt::format("{}: its last {} bytes are in no tensor; they are kept in opaque {}",
                    file.name(), trailing, quote(descriptor.name)));
  }
  plan.items.push_back({descriptor, std::nullopt, {joined(std::move(gaps), file.name())}});
}

std::optional<Format> remainderFormat(const Section& section) {
  if (section.kind() != Kind::Opaque) return std::nullopt;
  const std::string stated = section.descriptor().format;
  for (const Format format : {Format::Safetensors, Format::Gguf, Format::Npy}) {
    if (stated == remainderFormatName(format)) return format;
  }
  return std::nullopt;
}

std::uint64_t originalFileSize(const Section& remainder) {
  return countAttribute(remainder, kFileSize);
}

std::optional<std::string> originalFileName(const Section& section) {
  const Attribute value = section.descriptor().attributes[kFileName];
  const auto* name = std::get_if<std::string>(&value.value());
  return name != nullptr && remainderFormat(section) ? std::optional(*name) : std::nullopt;
}

std::uint64_t trailingBytes(const Section& remainder) {
  return countAttribute(remainder, kTrailingBytes);
}

}  // namespace poppack::convert
