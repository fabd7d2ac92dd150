#include <bit>

#include "common/command_line.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

void addStorageFlags(CLI::App& verb, StorageArguments& storage) {
  verb.add_flag("--compress", storage.compress, "Use zstd: smaller, but slower and not mappable");
  verb.add_option("--level", storage.level, "Compress at this zstd level (default: 3)")
      ->check(CLI::Range(1, 22));
  verb.add_option_function<std::uint32_t>(
      "--alignment",
      [&storage](std::uint32_t bytes) {
        if (!std::has_single_bit(bytes) || bytes > 2 << 20) {
          throw UsageError("--alignment takes a power of two up to 2097152");
        }
        storage.alignment = bytes;
      },
      "Align uncompressed payloads to this many bytes");
  verb.add_option("--threads", storage.threads, "Default: one for each CPU, up to 16");
}

void addCreateFlags(CLI::App& verb, CreateArguments& arguments) {
  addRepeated(verb, "--executable", arguments.executables, "Add a program's executable")
      ->type_name("NAME=PATH");
  addRepeated(verb, "--opaque", arguments.opaques, "Add a blob")->type_name("NAME=PATH");
  verb.add_option("--hash", arguments.hash, "The program's hash (default: its executable's digest)")
      ->type_name("HEX");
  verb.add_option("--format", arguments.format, "Of the executables: elf, spirv, ptx, ...");
  verb.add_option("--target", arguments.target, "Of the executables: api=cuda,arch=sm_90,+fp8");
  verb.add_option("--program", arguments.program,
                  "The program that the blobs serve (default: all)");
  addStorageFlags(verb, arguments.storage);
}

Exit run(int argc, char** argv) {
  CommandLine line("poppack", "Writes Poppack files. Each appears whole, or not at all.",
                   "  poppack create model.pop --executable net=net.so --opaque ir=ir.bin\n");

  CreateArguments creating;
  CLI::App& createVerb = line.addVerb(
      "create", "Make a new file",
      "  poppack create model.pop --executable net=net.so --opaque ir=ir.bin --hash 1f2e\n"
      "  compiler | poppack create - --executable net=- --compress > model.pop",
      [&] { return create(creating); });
  createVerb.add_option("OUT", creating.file)->required();
  addCreateFlags(createVerb, creating);

  return line.run(argc, argv, []() -> Exit { throw UsageError("name a verb"); });
}

}  // namespace
}  // namespace poppack::tools

int main(int argc, char** argv) {
  return poppack::tools::runTool("poppack", [&] { return poppack::tools::run(argc, argv); });
}
