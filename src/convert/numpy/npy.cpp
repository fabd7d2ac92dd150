#include "convert/numpy/npy.hpp"

#include <algorithm>
#include <map>

#include "convert/common/identify.hpp"
#include "convert/numpy/dtype.hpp"

namespace poppack::convert {
namespace {

constexpr std::size_t kNpyLengthOffset = kNpyMagic.size() + 2;

std::size_t npyLengthSize(int version) { return version == 1 ? 2 : 4; }

std::string latin1ToUtf8(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code >= 0x80) out += static_cast<char>(0xC0 | code >> 6);
    out += code >= 0x80 ? static_cast<char>(code & 0xBF) : c;
  }
  return out;
}

StoredTensor readNpyFields(const std::string& text, const std::string& name) {
  const PythonLiteral header =
      withContext("the header", [&] { return PythonLiteral::parse(text); });
  std::map<std::string_view, const PythonLiteral*> fields;
  if (header.type == PythonLiteral::Type::Dict) {
    for (std::size_t i = 0; i < header.items.size(); i += 2) {
      fields[header.items[i].unquoted()] = &header.items[i + 1];
    }
  }
  for (const char* key : {"descr", "fortran_order", "shape"}) {
    if (!fields.contains(key)) fail(ErrorCode::Corrupt, "the header has no '{}'", key);
  }
  if (fields.size() != 3) {
    fail(ErrorCode::Corrupt, "the header has keys besides 'descr', 'fortran_order' and 'shape'");
  }
  const std::string& order = fields["fortran_order"]->spelling;
  if (order != "True" && order != "False") {
    fail(ErrorCode::Corrupt, "'fortran_order' is neither True nor False");
  }
  StoredTensor tensor{
      .name = name, .info = {.shape = fields["shape"]->toShape()}, .columnMajor = order == "True"};
  applyNumpyDtype(*fields["descr"], tensor);
  return tensor;
}

// The oldest version that can hold the text, as NumPy chooses.
std::string npyHeader(std::string text) {
  constexpr std::size_t kAlignment = 64;
  const bool isAscii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  const int asciiVersion = text.size() + kAlignment <= UINT16_MAX ? 1 : 2;
  const int version = isAscii ? asciiVersion : 3;
  const std::size_t lengthSize = npyLengthSize(version);
  text.append(paddingAfter(kNpyLengthOffset + lengthSize + text.size() + 1, kAlignment), ' ');
  text += '\n';
  return std::string(kNpyMagic) + static_cast<char>(version) + '\0' +
         bytesOf(text.size()).substr(0, lengthSize) + text;
}

}  // namespace

Contents readNpy(const Region& bytes, std::uint64_t fileSize, const std::string& tensorName) {
  constexpr std::uint32_t kLongestHeader = 1 << 22;
  const std::string start = bytes.text(0, kNpyLengthOffset, "the header");
  if (!start.starts_with(kNpyMagic)) fail(ErrorCode::Corrupt, "it is not a .npy file");
  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  const int minor = static_cast<unsigned char>(start.back());
  if (version < 1 || version > 3 || minor != 0) {
    fail(ErrorCode::Unsupported, "it is .npy version {}.{}, and only 1.0, 2.0 and 3.0 are known",
         version, minor);
  }
  std::uint32_t length = 0;
  const MutableBytes lengthBytes(static_cast<void*>(&length), npyLengthSize(version));
  bytes.require(kNpyLengthOffset, lengthBytes.size(), "the header");
  bytes.read(kNpyLengthOffset, lengthBytes);
  if (length > kLongestHeader) {
    fail(ErrorCode::LimitExceeded, "the header has {} bytes, over the limit of {}", length,
         kLongestHeader);
  }
  const std::uint64_t textStart = kNpyLengthOffset + lengthBytes.size();
  std::string text = bytes.text(textStart, length, "the header");
  if (version < 3) text = latin1ToUtf8(text);
  if (!isUtf8(text)) fail(ErrorCode::Corrupt, "the header is not UTF-8");

  Contents contents{{readNpyFields(text, tensorName)}};
  placeTensors(contents, textStart + length, fileSize);
  return contents;
}

Region npyFileOf(const ExportJob& job, OutgoingTensor& tensor) {
  PythonLiteral shape{PythonLiteral::Type::Tuple};
  for (const std::uint64_t extent : tensor.info.shape) {
    shape.items.push_back({PythonLiteral::Type::Number, std::to_string(extent)});
  }
  const std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                                       takeNumpyDtype(tensor), shape.toString());
  return joined({regionOf(npyHeader(text)), job.payloadOf(tensor)});
}

FilePieces writeNpy(ExportJob& job) {
  if (job.tensors.empty()) fail(ErrorCode::NotFound, "there is no tensor to put in a .npy file");
  if (job.tensors.size() > 1) {
    refuse(job.tensors[1],
           fmt::format(
               "a .npy file holds one tensor, not {}; choose one (--tensor), or export to .npz",
               job.tensors.size()));
  }
  return {{npyFileOf(job, job.tensors.front())}};
}

}  // namespace poppack::convert
