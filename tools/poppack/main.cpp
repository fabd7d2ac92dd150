#include <bit>

#include "common/command_line.hpp"
#include "os/process.hpp"
#include "os/undo_on_signal.hpp"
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
  addNoAtomic(verb, storage.atomic);
}

void addCreateFlags(CLI::App& verb, CreateArguments& arguments) {
  verb.add_option("--manifest", arguments.manifest, "Add the sections that a JSON file lists")
      ->type_name("PATH");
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

void addInputAndOutput(CLI::App& verb, RewriteArguments& arguments, bool severalInputs) {
  CLI::Option* inputs = verb.add_option("IN", arguments.inputs)->required();
  if (!severalInputs) inputs->expected(1)->allow_extra_args(false);
  verb.add_option("-o,--output", arguments.output, "It may be an input")->required();
  addStorageFlags(verb, arguments.storage);
}

void addSelectionFlags(CLI::App& verb, RewriteArguments& arguments) {
  addRepeated(verb, "--drop", arguments.dropNames, "Leave out the sections of this name")
      ->type_name("NAME");
  addRepeated(verb, "--drop-kind", arguments.dropKinds, "Leave out the sections of this kind")
      ->type_name("KIND");
  addRepeated(verb, "--drop-program", arguments.dropPrograms, "Leave out this program's sections")
      ->type_name("NAME");
  addRepeated(verb, "--keep-target", arguments.keepTargets,
              "Keep only what fits one of these devices: api=cuda,arch=sm_90,+fp8")
      ->type_name("DEVICE");
  verb.add_flag("--deduplicate,!--no-deduplicate", arguments.deduplicate,
                "Store equal payloads once (default: yes)");
}

void addImportVerb(CommandLine& line, ImportArguments& arguments) {
  CLI::App& verb =
      line.addVerb("import", "Make a file from safetensors, GGUF, .npy or .npz",
                   "  poppack import model.gguf -o model.pop\n"
                   "  poppack import model.safetensors.index.json -o model.pop --compress",
                   [&] { return importFile(arguments); });
  verb.add_option("IN", arguments.input, "A file, an index of shards, or a part of a split GGUF")
      ->required();
  verb.add_option("-o,--output", arguments.output)->required();
  verb.add_option("--name", arguments.name, "For the array of a .npy file (default: the file's)");
  addStorageFlags(verb, arguments.storage);
}

void addExportVerb(CommandLine& line, ExportArguments& arguments) {
  CLI::App& verb = line.addVerb("export", "Write the tensors as safetensors, GGUF, .npy or .npz",
                                "  poppack export model.pop -o model.safetensors\n"
                                "  poppack export model.pop --tensor w0 -o - --format npy > w0.npy",
                                [&] { return exportFile(arguments); });
  verb.add_option("IN", arguments.input)->required();
  verb.add_option("-o,--output", arguments.output)->required();
  verb.add_option("--format", arguments.format,
                  "safetensors, gguf, npy or npz (default: the output's extension)");
  addRepeated(verb, "--tensor", arguments.tensors, "Write this tensor (default: all)")
      ->type_name("NAME");
  verb.add_option("--program", arguments.program, "Take the tensors that this program sees");
  verb.add_option("--target", arguments.target, "Take the variants that fit this device")
      ->type_name("DEVICE");
  addOnConflict(verb, arguments.onConflict);
  addNoAtomic(verb, arguments.atomic);
}

void addSigningVerbs(CommandLine& line, SignArguments& arguments) {
  line.addVerb("keygen", "Make an Ed25519 key: the private half in KEY, and the public in KEY.pub",
               "  poppack keygen release.pem", [&] { return generateKey(arguments.key); })
      .add_option("KEY", arguments.key, "A new file")
      ->required();
  CLI::App& verb = line.addVerb("sign", "Verify files, and append a signature to each",
                                "  poppack sign model.pop --key release.pem\n"
                                "  popinspect verify model.pop --key release.pem.pub",
                                [&] { return signFiles(arguments); });
  verb.add_option("FILE", arguments.files)->required();
  verb.add_option("--key", arguments.key, "The private key")->type_name("PEM")->required();
  verb.add_option("--threads", arguments.threads, "Default: one for each CPU, up to 16");
}

Exit run(int argc, char** argv) {
  CommandLine line("poppack", "Writes Poppack files. Each appears whole, or not at all.",
                   "  poppack create model.pop --executable net=net.so --opaque ir=ir.bin\n"
                   "  poppack repack model.pop -o small.pop --compress\n");

  CreateArguments creating;
  CLI::App& createVerb = line.addVerb(
      "create", "Make a new file",
      "  poppack create model.pop --executable net=net.so --opaque ir=ir.bin --hash 1f2e\n"
      "  poppack create model.pop --manifest parts/manifest.json\n"
      "  compiler | poppack create - --executable net=- --compress > model.pop",
      [&] { return create(creating); });
  createVerb.add_option("OUT", creating.file)->required();
  addCreateFlags(createVerb, creating);

  CLI::App& appendVerb = line.addVerb(
      "append", "Add a segment to a file; nothing already in it is touched",
      "  poppack append model.pop --executable net=sm_90.cubin --target api=cuda,arch=sm_90",
      [&] { return append(creating); });
  appendVerb.add_option("FILE", creating.file)->required();
  addCreateFlags(appendVerb, creating);

  RewriteArguments rewriting;
  CLI::App& mergeVerb =
      line.addVerb("merge", "Make one segment of several files, with each section once",
                   "  poppack merge model.pop checkpoint.pop -o trained.pop --on-conflict last",
                   [&] { return mergeFiles(rewriting); });
  addInputAndOutput(mergeVerb, rewriting, /*severalInputs=*/true);
  addSelectionFlags(mergeVerb, rewriting);
  addOnConflict(mergeVerb, rewriting.onConflict);

  CLI::App& repackVerb = line.addVerb(
      "repack", "Store a file anew: compressed, or else contiguous so that it can be mapped",
      "  poppack repack model.pop -o small.pop --compress\n"
      "  poppack repack model.pop -o sm_90.pop --keep-target api=cuda,arch=sm_90 --drop-kind feed",
      [&] { return repackFile(rewriting); });
  addInputAndOutput(repackVerb, rewriting, /*severalInputs=*/false);
  addSelectionFlags(repackVerb, rewriting);

  CLI::App& recoverVerb = line.addVerb(
      "recover", "Copy what is whole from a cut or damaged file, and list what is not",
      "  poppack recover cut.pop -o saved.pop", [&] { return recoverFile(rewriting); });
  addInputAndOutput(recoverVerb, rewriting, /*severalInputs=*/false);

  ImportArguments importing;
  addImportVerb(line, importing);
  ExportArguments exporting;
  addExportVerb(line, exporting);
  SignArguments signing;
  addSigningVerbs(line, signing);

  return line.run(argc, argv, []() -> Exit { throw UsageError("name a verb"); });
}

}  // namespace
}  // namespace poppack::tools

int main(int argc, char** argv) {
  poppack::os::undoChangesOnTermination();
  poppack::os::raiseOpenFileLimit();  // A merge keeps each input open.
  return poppack::tools::runTool("poppack", [&] { return poppack::tools::run(argc, argv); });
}
