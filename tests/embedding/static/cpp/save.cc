// Saves the same sections in each way that they can be stored, and prints them as load.cc should.

#include <iostream>
#include <poppack/poppack.hpp>
#include <random>

namespace {

void save(const char* path, const std::string& code, const poppack::WriterOptions& options) {
  poppack::Writer out(path, options);
  out.addOpaque({.name = "first"}, code);
  out.addOpaque({.name = "second"}, code + "more");
  out.addTensor("w", {poppack::ElementType::F32, {code.size() / 4}}, code);
  out.close();
}

}  // namespace

int main() {
  std::minstd_rand random;
  std::string code(100'000, ' ');
  for (char& letter : code) letter = static_cast<char>('a' + random() % 16);
  save("base.pop", code, {});
  code.replace(50'000, 4, "next");
  save("plain.pop", code, {});
  save("zstd.pop", code, {.compression = poppack::Compression::Zstd});
  save("cross.pop", code, {.compression = poppack::Compression::Cross});
  save("delta.pop", code, {.bases = {"base.pop"}});
  std::cout << code << code << "more" << code;
}
