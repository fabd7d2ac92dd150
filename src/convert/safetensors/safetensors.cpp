#include "convert/safetensors/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>

#include "convert/common/json_text.hpp"

namespace poppack::convert {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::uint64_t kHeaderLengthSize = 8;

using SafetensorsMetadata = std::map<std::string, std::string>;

struct SafetensorsType {
  std::string_view name;
  ElementType::Standard type;
};

constexpr auto kSafetensorsTypes = std::to_array<SafetensorsType>({
    {"BOOL", ElementType::Bool},         {"U8", ElementType::U8},
    {"U16", ElementType::U16},           {"U32", ElementType::U32},
    {"U64", ElementType::U64},           {"I8", ElementType::I8},
    {"I16", ElementType::I16},           {"I32", ElementType::I32},
    {"I64", ElementType::I64},           {"F16", ElementType::F16},
    {"BF16", ElementType::BF16},         {"F32", ElementType::F32},
    {"F64", ElementType::F64},           {"C64", ElementType::C64},
    {"F8_E4M3", ElementType::F8E4M3FN},  {"F8_E4M3FNUZ", ElementType::F8E4M3FNUZ},
    {"F8_E5M2", ElementType::F8E5M2},    {"F8_E5M2FNUZ", ElementType::F8E5M2FNUZ},
    {"F8_E8M0", ElementType::F8E8M0FNU}, {"F6_E2M3", ElementType::F6E2M3FN},
    {"F6_E3M2", ElementType::F6E3M2FN},  {"F4", ElementType::F4E2M1FN},
});

bool endsOnAByte(const TensorInfo& info) {
  return info.elementCount() % info.type.blockElements() == 0;
}

Shape wholeNumbers(const nlohmann::json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::ranges::all_of(*list, &nlohmann::json::is_number_unsigned)) {
    fail(ErrorCode::Corrupt, "it needs \"{}\", a list of whole numbers", key);
  }
  return list->get<Shape>();
}

StoredTensor readSafetensorsEntry(const std::string& name, const nlohmann::json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) {
    fail(ErrorCode::Corrupt, "it needs \"dtype\", a string");
  }
  const auto& typeName = dtype->get_ref<const std::string&>();
  const auto* known = std::ranges::find(kSafetensorsTypes, typeName, &SafetensorsType::name);
  if (known == kSafetensorsTypes.end()) {
    fail(ErrorCode::Unsupported, "its dtype {} is unknown", quote(typeName));
  }
  const TensorInfo info{known->type, wholeNumbers(entry, "shape")};
  const std::uint64_t size = checkedSize(info);
  if (!endsOnAByte(info)) fail(ErrorCode::Corrupt, "{} does not end on a byte", info.toString());
  const Shape range = wholeNumbers(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    fail(ErrorCode::Corrupt, "its data_offsets are not a start and an end");
  }
  if (range[1] - range[0] != size) {
    fail(ErrorCode::Corrupt, "{} takes {} bytes, but its data_offsets span {}", info.toString(),
         size, range[1] - range[0]);
  }
  return {name, info, range[0]};
}

Attributes readSafetensorsMetadata(const nlohmann::json& object) {
  if (!object.is_object()) fail(ErrorCode::Corrupt, "{} is not an object", kMetadataKey);
  Attributes metadata;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_string()) {
      fail(ErrorCode::Corrupt, "{} in {} is not a string", quote(key), kMetadataKey);
    }
    metadata.emplace(key, value.get<std::string>());
  }
  return metadata;
}

std::optional<SafetensorsMetadata> takeMetadata(ExportJob& job) {
  const auto found = job.attributes.find(kMetadataAttribute);
  if (found == job.attributes.end()) return std::nullopt;
  const auto* map = std::get_if<Attributes>(&found->second.value());
  if (map == nullptr) return std::nullopt;
  SafetensorsMetadata metadata;
  std::vector<std::string> leftOut;
  for (const auto& [key, value] : *map) {
    if (const auto* text = std::get_if<std::string>(&value.value())) {
      metadata.emplace(key, *text);
    } else {
      leftOut.push_back(quote(key));
    }
  }
  noteEach(job.notes, "left out metadata that is not text", leftOut);
  job.attributes.erase(found);
  return metadata;
}

std::string metadataEntry(const SafetensorsMetadata& metadata) {
  std::vector<std::string> members;
  for (const auto& [key, text] : metadata)
    members.push_back(jsonString(key) + ":" + jsonString(text));
  return fmt::format(R"("{}":{{{}}})", kMetadataKey, fmt::join(members, ","));
}

std::string safetensorsEntry(const NamedTensor& tensor, std::uint64_t offset) {
  const auto* known =
      std::ranges::find(kSafetensorsTypes, tensor.info.type.standard(), &SafetensorsType::type);
  if (known == kSafetensorsTypes.end()) refuse(tensor, "safetensors has no such type");
  if (!endsOnAByte(tensor.info)) refuse(tensor, "in safetensors a tensor must end on a byte");
  if (tensor.name == kMetadataKey) refuse(tensor, "safetensors keeps that name for itself");
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     jsonString(tensor.name), known->name, fmt::join(tensor.info.shape, ","),
                     offset, offset + tensor.info.byteSize());
}

void checkHeaderLength(std::uint64_t length) {
  if (length <= kLongestJson) return;
  fail(ErrorCode::LimitExceeded, "the safetensors header has {} bytes, over the limit of {}",
       length, kLongestJson);
}

}  // namespace

Contents readSafetensors(const Region& bytes, std::uint64_t fileSize) {
  std::uint64_t length = 0;
  bytes.require(0, kHeaderLengthSize, "the header's length");
  bytes.read(0, std::span(&length, 1));
  checkHeaderLength(length);
  const detail::JsonTree header =
      parseJsonObject(bytes.text(kHeaderLengthSize, length, "the header"), "the header");

  Contents contents;
  for (const auto& member : header.root.items()) {
    if (member.key() != kMetadataKey) {
      contents.tensors.push_back(withContext(tensorCalled(member.key()), [&] {
        return readSafetensorsEntry(member.key(), member.value());
      }));
    } else if (!member.value().is_null()) {
      contents.attributes[kMetadataAttribute] = readSafetensorsMetadata(member.value());
    }
  }
  placeTensors(contents, kHeaderLengthSize + length, fileSize);

  // The format forbids these, and they are the mark of a wrong header or a botched download.
  std::uint64_t unclaimed = fileSize - kHeaderLengthSize - length;
  for (const StoredTensor& tensor : contents.tensors) unclaimed -= tensor.info.byteSize();
  if (unclaimed != 0) {
    fail(ErrorCode::Corrupt, "{} bytes {} the tensors belong to none of them", unclaimed,
         contents.end == fileSize ? "among" : "after");
  }
  return contents;
}

std::optional<SafetensorsFile> openSafetensors(const Input& in) {
  const auto bytes = std::make_shared<Region>(openInput(in));
  return withContext(bytes->name(), [&]() -> std::optional<SafetensorsFile> {
    if (!startsAsSafetensors(bytes->start(kEnoughToIdentify))) return std::nullopt;
    Contents contents = readSafetensors(*bytes, bytes->size());
    SafetensorsFile file{bytes, {}, std::move(contents.attributes)};
    for (StoredTensor& one : contents.tensors) {
      file.tensors.push_back({{std::move(one.name), std::move(one.info)}, one.offset});
    }
    return file;
  });
}

SafetensorsLayout layOutSafetensors(const std::vector<NamedTensor>& tensors,
                                    const std::optional<SafetensorsMetadata>& metadata) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  // The widest first: there can be no padding, and so each tensor is aligned for its type.
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return tensors[i].info.type.blockBytes() / tensors[i].info.type.blockElements();
  });
  std::vector<std::string> entries;
  if (metadata) entries.push_back(metadataEntry(*metadata));
  std::uint64_t offset = 0;
  for (const std::size_t i : order) {
    entries.push_back(safetensorsEntry(tensors[i], offset));
    offset += tensors[i].info.byteSize();
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  header.append(paddingAfter(header.size(), sizeof(std::uint64_t)), ' ');
  checkHeaderLength(header.size());
  return {bytesOf(std::uint64_t{header.size()}) + header, std::move(order)};
}

FilePieces writeSafetensors(ExportJob& job) {
  SafetensorsLayout layout =
      layOutSafetensors({job.tensors.begin(), job.tensors.end()}, takeMetadata(job));
  FilePieces pieces{{regionOf(std::move(layout.header))}};
  for (const std::size_t i : layout.order) pieces.push_back({job.payloadOf(job.tensors[i])});
  return pieces;
}

}  // namespace poppack::convert
