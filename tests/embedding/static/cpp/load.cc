// load FILE [BASE]: prints each opaque section, and then the tensor "w".

#include <iostream>
#include <poppack/poppack.hpp>

namespace {

void print(poppack::Bytes bytes) {
  std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

}  // namespace

int main(int argc, char** argv) try {
  const poppack::Reader in(argv[1], {.bases = {argv + 2, argv + argc}});
  for (const poppack::Buffer& one : in.load(in.sections(poppack::Kind::Opaque))) print(one);
  print(in.get(poppack::Kind::Tensor, "w", {.targets = poppack::targetsOf("sm_90")}).load());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
