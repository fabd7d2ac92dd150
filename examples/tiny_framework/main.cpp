// A small but whole framework: it compiles a network, caches it, and runs it somewhere else.

#include <algorithm>
#include <iostream>
#include <iterator>
#include <sstream>

#include "compiler.hpp"
#include "runtime.hpp"

namespace {

constexpr const char* kUsage = R"(usage: tiny_framework VERB ...   (lists are like 4,8,2)
  compile CACHE WIDTHS LEVEL     prints "hit FILE" or "miss FILE"
  run INPUT FILE [CHECKPOINT]    prints the output
  checkpoint WIDTHS SEED FILE    saves other weights
  interpret WIDTHS SEED INPUT    prints the output without compiling; a new model has seed 0
)";

template <typename T>
std::vector<T> parseList(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream in(text);
  std::vector<T> values{std::istream_iterator<T>(in), std::istream_iterator<T>()};
  if (!in.eof()) throw std::invalid_argument("expected a list of numbers");
  return values;
}

void print(const tiny::Vector& values) {
  for (const float value : values) std::cout << value << '\n';
}

void compileThroughCache(const std::filesystem::path& cache, const tiny::Graph& graph,
                         const std::string& level) {
  const poppack::Hash hash = tiny::hashOf(graph, level);
  const std::filesystem::path file = cache / (hash.toHex() + ".pop");
  // The name is only a hint. What counts is the hash inside.
  using poppack::Kind;
  const bool hit =
      !poppack::probe(
           file,
           {.kinds = {Kind::Executable, Kind::Metadata, Kind::Opaque, Kind::Tensor}, .hash = hash})
           .error;
  if (!hit) {
    std::filesystem::create_directories(cache);
    tiny::compile(graph, level, file);
  }
  std::cout << (hit ? "hit " : "miss ") << file.string() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto is = [&](const char* verb) { return words.size() == 4 && words[0] == verb; };
  const auto graph = [&](std::size_t i) { return tiny::Graph(parseList<std::uint64_t>(words[i])); };
  const auto seed = [&] { return parseList<unsigned>(words[2]).at(0); };
  if (is("compile")) {
    compileThroughCache(words[1], graph(2), words[3]);
  } else if (is("checkpoint")) {
    tiny::saveCheckpoint(graph(1), seed(), words[3]);
  } else if (is("interpret")) {
    print(tiny::interpret(graph(1), seed(), parseList<float>(words[3])));
  } else if (words.size() >= 3 && words[0] == "run") {
    if (const auto checked = poppack::probe(words[2], {.kinds = {poppack::Kind::Executable}});
        !checked) {
      throw poppack::Error(*checked.error);
    }
    print(tiny::run({words.begin() + 2, words.end()}, parseList<float>(words[1])));
  } else {
    std::cerr << kUsage;
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
