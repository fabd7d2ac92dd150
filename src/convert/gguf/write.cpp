#include <map>

#include "convert/common/identify.hpp"
#include "convert/common/remainder.hpp"
#include "convert/gguf/gguf.hpp"
#include "convert/gguf/types.hpp"
#include "convert/gguf/values.hpp"
#include "os/files/spool.hpp"

namespace poppack::convert {
namespace {

// The metadata of an imported file: the source of large values, exact types and the keys' order.
struct ImportedMetadata {
  GgufCursor cursor;
  GgufMetadata metadata;
};

// After a merge there are several: the last that agrees with the attribute, or else the first.
std::optional<ImportedMetadata> importedMetadata(ExportJob& job, const Attributes& values) {
  std::optional<ImportedMetadata> found;
  std::map<Hash, std::string> withLargeValues;
  Hash chosen;
  for (const Section& remainder : job.remainders) {
    if (remainderFormat(remainder) != Format::Gguf) continue;
    withContext(remainder.toString(), [&] {
      GgufCursor cursor(regionOf(remainder));
      GgufMetadata metadata = readGgufMetadata(cursor);
      for (const auto& [key, value] : metadata.values) {
        if (value == Attribute()) withLargeValues[remainder.digest()] = remainder.toString();
      }
      if (found && withoutSplitKeys(metadata.values) != withoutSplitKeys(values)) return;
      found = {std::move(cursor), std::move(metadata)};
      chosen = remainder.digest();
    });
  }
  for (const auto& [digest, name] : withLargeValues) {
    if (digest != chosen) job.notes.push_back("left out the large GGUF values in " + name);
  }
  return found;
}

Attributes takeGgufValues(ExportJob& job) {
  const auto found = job.attributes.find(kGgufAttribute);
  if (found == job.attributes.end() || !std::holds_alternative<Attributes>(found->second.value())) {
    return {};
  }
  return job.attributes.extract(found).mapped().as<Attributes>();
}

// Returns how many pairs it wrote.
std::uint64_t writeGgufPairs(ExportJob& job, Attributes values, os::Spool& out) {
  std::uint64_t count = 0;
  std::vector<std::string> leftOut;
  const auto writeNew = [&](const std::string& key, const Attribute& value, GgufCursor* model) {
    const auto bytes = encodeGgufValue(value, model);
    if (!bytes) return leftOut.push_back(quote(key));
    out.append(ggufString(key) + *bytes);
    ++count;
  };
  if (auto imported = importedMetadata(job, values)) {
    for (const auto& [key, valuePosition] : imported->metadata.pairs) {
      const auto wanted = values.extract(key);
      if (wanted.empty()) continue;
      imported->cursor.seek(valuePosition);
      if (wanted.mapped() == imported->metadata.values.at(key)) {
        out.append(ggufString(key));
        passGgufValue(imported->cursor, [&](Bytes bytes) { out.append(bytes); });
        ++count;
      } else {
        writeNew(key, wanted.mapped(), &imported->cursor);
      }
    }
  }
  for (const auto& [key, value] : values) writeNew(key, value, nullptr);
  noteEach(job.notes, "left out GGUF keys whose values are missing or fit no GGUF type", leftOut);
  return count;
}

std::string ggufTensorEntry(const OutgoingTensor& tensor, std::uint64_t offset) {
  const auto type = ggufTypeNumber(tensor.info.type);
  if (!type) refuse(tensor, "GGUF has no such type");
  if (!hasWholeBlocks(tensor.info)) refuse(tensor, "in GGUF each row must be whole blocks");
  const Shape& shape = tensor.info.shape;
  std::string entry = ggufString(tensor.name) + bytesOf(static_cast<std::uint32_t>(shape.size()));
  for (std::size_t axis = shape.size(); axis-- > 0;) entry += bytesOf(shape[axis]);
  return entry + bytesOf(*type) + bytesOf(offset);
}

// GGUF's two main readers each refuse something that the format allows.
void suitGgufReaders(ExportJob& job) {
  std::vector<std::string> reshaped;
  std::vector<std::string> beyondGgml;
  for (OutgoingTensor& tensor : job.tensors) {
    if (tensor.info == TensorInfo{ElementType::BF16, {}}) {
      tensor.info.shape = {1};
      reshaped.push_back(tensorCalled(tensor.name));
    }
    if (tensor.info.shape.size() > 4 || tensor.name.size() > 63) {
      beyondGgml.push_back(tensorCalled(tensor.name));
    }
  }
  noteEach(job.notes, "gave the shape [1] to bf16 scalars, for the gguf package", reshaped);
  noteEach(job.notes, "ggml will refuse more than 4 dimensions, or 63 bytes of name", beyondGgml);
}

}  // namespace

FilePieces writeGguf(ExportJob& job) {
  constexpr std::uint32_t kVersion = 3;
  const Attributes values = takeGgufValues(job);
  const std::uint64_t alignment = ggufAlignment(values);
  suitGgufReaders(job);

  const auto body = std::make_shared<os::Spool>();
  const std::uint64_t pairCount = writeGgufPairs(job, values, *body);
  std::uint64_t offset = 0;
  for (const OutgoingTensor& tensor : job.tensors) {
    body->append(ggufTensorEntry(tensor, offset));
    offset += tensor.section.size() + paddingAfter(tensor.section.size(), alignment);
  }
  const std::string start = std::string(kGgufMagic) + bytesOf(kVersion) +
                            bytesOf(std::uint64_t{job.tensors.size()}) + bytesOf(pairCount);

  FilePieces pieces;
  const auto addPadded = [&](const Region& bytes) {
    pieces.push_back({bytes});
    pieces.push_back({zeros(paddingAfter(bytes.size(), alignment))});
  };
  addPadded(joined({regionOf(start), Region(body)}));
  for (const OutgoingTensor& tensor : job.tensors) addPadded(job.payloadOf(tensor));
  return pieces;
}

}  // namespace poppack::convert
