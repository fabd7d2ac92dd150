// Saves a binary with some state and weights, checks the file cheaply, and loads it all back.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <numeric>
#include <poppack/poppack.hpp>

namespace {

// A framework would use the hash of its graph and options.
constexpr poppack::Hash kGraphHash = 0x5eed;
constexpr std::size_t kLayers = 16;
constexpr std::size_t kWidth = 512;

std::vector<float> weightsOf(std::size_t layer) {
  std::vector<float> weights(kWidth * kWidth);
  std::iota(weights.begin(), weights.end(), static_cast<float>(layer));
  return weights;
}

void save(const std::string& binary, const std::string& path) {
  poppack::Writer out(path);
  out.addExecutable({.name = "net", .format = "elf", .hash = kGraphHash},
                    poppack::Payload::from(binary));
  auto state = out.beginOpaque({.name = "lowering", .program = "net"});
  state.stream() << kLayers << " layers";
  state.close();
  for (std::size_t layer = 0; layer < kLayers; ++layer) {
    out.addTensor("w" + std::to_string(layer), {poppack::ElementType::F32, {kWidth, kWidth}},
                  weightsOf(layer));
  }
  out.close();
}

bool equals(poppack::Bytes a, poppack::Bytes b) { return std::ranges::equal(a, b); }

bool loadAndCompare(const std::string& binary, const std::string& path) {
  const auto start = std::chrono::steady_clock::now();
  const poppack::Reader in(path);
  const poppack::Buffer code = in.executable("net").load();
  const std::vector<poppack::Buffer> weights = in.load(in.sections(poppack::Kind::Tensor));
  std::size_t layers = 0;
  *in.opaque("lowering").stream() >> layers;
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  std::cout << "loaded and verified " << code.size() << " bytes of code and " << weights.size()
            << " tensors in " << took.count() << " ms\n";

  std::vector<char> original(std::filesystem::file_size(binary));
  std::ifstream(binary, std::ios::binary).read(original.data(), std::ssize(original));
  bool same = equals(code, original) && layers == kLayers && weights.size() == kLayers;
  for (std::size_t layer = 0; same && layer < kLayers; ++layer) {
    same = equals(weights[layer], weightsOf(layer));
  }
  return same;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: save_and_load BINARY OUT.pop\n";
    return 2;
  }
  save(argv[1], argv[2]);
  const auto hash = poppack::Reader::checkFileForValidExecutable(argv[2]);
  if (hash != kGraphHash) throw std::runtime_error("the file does not hold our program");
  std::cout << argv[2] << " holds a valid executable with hash " << *hash << '\n';
  if (!loadAndCompare(argv[1], argv[2])) throw std::runtime_error("the loaded bytes differ");
  std::cout << "every byte equals what was saved\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
