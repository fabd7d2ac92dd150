#include "workload.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <fstream>
#include <random>

namespace poppack::bench {
namespace {

Buffer readAll(const fs::path& path) {
  Buffer bytes(fs::file_size(path));
  std::ifstream in(path, std::ios::binary);
  in.exceptions(std::ios::failbit);
  in.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

Buffer makeWeights() {
  std::mt19937_64 random(1);
  std::normal_distribution<float> normal(0, 0.02F);
  std::vector<std::uint16_t> samples(1 << 16);
  for (auto& bf16 : samples) {
    bf16 = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(normal(random)) >> 16);
  }
  Buffer bytes(1 << 30);
  auto* out = reinterpret_cast<std::uint16_t*>(bytes.data());
  for (std::size_t i = 0; i < bytes.size() / 2; i += 4) {
    const std::uint64_t picks = random();
    for (std::size_t j = 0; j < 4; ++j) out[i + j] = samples[picks >> 16 * j & 0xffff];
  }
  return bytes;
}

std::vector<NewTensor> tensorsOf(const Workload& workload) {
  const Bytes all = workload.bytes();
  std::vector<NewTensor> tensors;
  tensors.reserve(workload.tensors);
  for (std::size_t i = 0, elements = all.size() / 2; i < workload.tensors; ++i) {
    const std::size_t begin = elements * i / workload.tensors;
    const std::size_t count = elements * (i + 1) / workload.tensors - begin;
    tensors.push_back({{.name = "layers." + std::to_string(i) + ".weight"},
                       {ElementType::BF16, {count}},
                       all.subspan(2 * begin, 2 * count)});
  }
  return tensors;
}

}  // namespace

void Workload::save(const Output& output, Compression compression, const Signer& signingKey) const {
  Writer writer(output,
                {.compression = compression, .threads = kThreads, .signingKey = signingKey});
  if (tensors == 0) writer.addExecutable({.name = "binary"}, bytes());
  writer.addTensors(tensorsOf(*this));
  writer.close();
}

void Workload::saveOneByOne(const Output& output) const {
  Writer writer(output, {.threads = kThreads});
  for (const NewTensor& tensor : tensorsOf(*this)) {
    writer.addTensor(tensor.descriptor, tensor.info, tensor.bytes);
  }
  writer.close();
}

Bytes weights() {
  static const Buffer kWeights = makeWeights();
  return kWeights;
}

std::vector<Workload> workloads(const fs::path& binary) {
  const auto code = std::make_shared<const Buffer>(readAll(binary));
  return {{"binary", [code] { return Bytes(*code); }},
          {"300_tensors", weights, 300},
          {"16384_tensors", weights, 16384}};
}

std::string smallTensorName(std::size_t number) {
  return "model.layers." + std::to_string(number) + ".mlp.weight";
}

void saveSmallTensors(const fs::path& path, std::size_t count) {
  Writer writer(path);
  const std::array<float, 64> values{};
  for (std::size_t i = 0; i < count; ++i) {
    writer.addTensor(smallTensorName(i), {ElementType::F32, {8, 8}}, values);
  }
  writer.close();
}

std::vector<Buffer> loadAll(const Input& input, const ReaderOptions& options) {
  const Reader reader(input, options);
  return reader.load(reader.sections());
}

void requireRightBytes(const Input& input, Bytes expected, const ReaderOptions& options) {
  for (const Buffer& buffer : loadAll(input, options)) {
    if (std::memcmp(buffer.data(), expected.data(), buffer.size()) != 0) break;
    expected = expected.subspan(buffer.size());
  }
  if (!expected.empty()) throw std::logic_error("the load gave wrong bytes");
}

ScratchFile::ScratchFile()
    : path_(fs::temp_directory_path() /
            ("poppack-bench-" + std::to_string(std::random_device()()))) {}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void shell(const std::string& command, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{"sh", "-c", command, "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t child = 0;
  int status = 0;
  if (::posix_spawnp(&child, "sh", nullptr, nullptr, argv.data(), environ) != 0 ||
      ::waitpid(child, &status, 0) < 0 || status != 0) {
    throw std::runtime_error("failed: " + command);
  }
}

void plainWrite(const fs::path& path, Bytes bytes) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written <= 0) throw std::system_error(errno, std::generic_category(), path);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  ::close(file);
}

}  // namespace poppack::bench
