#include "compiler.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "runtime.hpp"

namespace tiny {
namespace {

namespace fs = std::filesystem;
using poppack::Direction;

constexpr const char* kEntryPrefix = "tiny_entry_";

std::string symbolOf(const poppack::Operand& operand) { return "tiny_" + operand.name; }

// Each operand is an exported array, and each operator a numbered entry point.
std::string generateC(const Graph& graph) {
  std::ostringstream c;
  const auto declare = [&](const poppack::Operand& operand) {
    c << "float " << symbolOf(operand) << '[' << operand.info.elementCount() << "];\n";
  };
  declare(graph.input());
  for (std::size_t number = 0; const poppack::Operator& dense : graph.operators) {
    const poppack::Operand& w = dense.inputs.at(1);
    const poppack::Operand& y = dense.outputs.at(0);
    declare(w);
    declare(y);
    c << "void " << kEntryPrefix << number++ << "(void) {\n"
      << "  for (long row = 0; row < " << w.info.shape[0] << "; ++row) {\n"
      << "    float sum = 0;\n"
      << "    for (long i = 0; i < " << w.info.shape[1] << "; ++i)\n"
      << "      sum += " << symbolOf(w) << "[row * " << w.info.shape[1] << " + i] * "
      << symbolOf(dense.inputs.at(0)) << "[i];\n"
      << (dense.attributes.contains("activation") ? "    if (sum < 0) sum = 0;\n" : "") << "    "
      << symbolOf(y) << "[row] = sum;\n  }\n}\n";
  }
  return c.str();
}

void runCompiler(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t child = 0;
  int status = 0;
  if (::posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0 ||
      ::waitpid(child, &status, 0) < 0 || status != 0) {
    throw std::runtime_error("the C compiler is missing, or failed");
  }
}

poppack::Metadata describe(const Graph& graph, const std::string& level) {
  poppack::Metadata metadata{.engineOptions = {{"level", level}}};
  const auto anchor = [&](const poppack::Operand& operand, Direction direction, std::size_t entry) {
    metadata.anchors.push_back({.name = operand.name,
                                .handle = symbolOf(operand),
                                .info = operand.info,
                                .direction = direction,
                                .programs = {static_cast<std::uint32_t>(entry)}});
  };
  anchor(graph.input(), Direction::Input, 0);
  for (std::uint32_t entry = 0; entry < graph.operators.size(); ++entry) {
    anchor(graph.weights[entry], Direction::Input, entry);
    metadata.flow.main.push_back(entry);
    metadata.flow.names[entry] = graph.operators[entry].name;
  }
  anchor(graph.output(), Direction::Output, graph.operators.size() - 1);
  return metadata;
}

void addWeights(poppack::Writer& out, const Graph& graph, unsigned seed) {
  for (const poppack::Operand& weight : graph.weights) {
    out.addTensor(weight.name, weight.info, makeWeight(weight, seed));
  }
}

}  // namespace

poppack::Hash hashOf(const Graph& graph, const std::string& level) {
  poppack::ProgramHasher hasher;
  for (const poppack::Operator& op : graph.operators) hasher.addOperator(op);
  hasher.addOutput(graph.output().name);
  hasher.addSetting("level", level);
  hasher.addSetting("target", thisMachine().toString());
  return hasher.hash();
}

void compile(const Graph& graph, const std::string& level, const fs::path& file) {
  std::string folder = fs::temp_directory_path() / "tiny-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot create " + folder);
  const std::shared_ptr<void> cleanUp(nullptr, [&](void*) { fs::remove_all(folder); });
  std::ofstream(folder + "/net.c") << generateC(graph);
  runCompiler(
      {"cc", "-shared", "-fPIC", "-O" + level, folder + "/net.c", "-o", folder + "/net.so"});

  poppack::Writer out(file);
  out.addExecutable(
      {.name = "net", .format = "elf", .target = thisMachine(), .hash = hashOf(graph, level)},
      poppack::Payload::from(folder + "/net.so"));
  out.addMetadata({.program = "net"}, describe(graph, level));
  out.beginOpaque({.name = "lowering", .program = "net"}).stream() << kEntryPrefix;
  addWeights(out, graph, 0);
  out.close();
}

void saveCheckpoint(const Graph& graph, unsigned seed, const fs::path& file) {
  poppack::Writer out(file);
  addWeights(out, graph, seed);
  out.close();
}

}  // namespace tiny
