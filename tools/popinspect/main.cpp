#include "common/command_line.hpp"
#include "os/undo_on_signal.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

constexpr const char* kTargetHelp = "A device to choose a variant for: api=cuda,arch=sm_90,+fp8";

void addKeys(CLI::App& verb, std::vector<std::string>& keyFiles) {
  addRepeated(verb, "--key", keyFiles, "Require a signature of this public key, or of any of these")
      ->type_name("PEM");
}

void addSectionChoice(CLI::App& verb, SectionChoice& choice) {
  verb.add_option("FILE", choice.file)->required();
  verb.add_option("NAME", choice.name, "The section's name")->required();
  verb.add_option("--kind", choice.kind, "executable, metadata, opaque, tensor, feed or signature");
  verb.add_option("--program", choice.program, "The program that it serves");
  verb.add_option("--target", choice.target, kTargetHelp);
  addOnConflict(verb, choice.onConflict);
  addKeys(verb, choice.keyFiles);
}

Exit run(int argc, char** argv) {
  CommandLine line("popinspect",
                   "Shows, checks and unpacks Poppack files. Never changes one.\nA FILE may be an "
                   "http://, https:// or s3:// URL.",
                   "  popinspect model.pop\n"
                   "  popinspect --json --kind tensor model.pop\n"
                   "  popinspect check model.pop\n"
                   "  popinspect extract model.pop net -o net.so\n");

  ListArguments listing;
  line.app().add_option("FILE", listing.files, "Files to summarise");
  line.app().add_flag("--json", listing.json, "Print a JSON object for each file");
  addRepeated(line.app(), "--kind", listing.kinds,
              "List only executable, metadata, opaque, tensor, feed or signature sections");
  line.app().add_flag("--allow-torn-tail", listing.allowTornTail,
                      "Show the whole segments of a file that ends inside one");

  CheckArguments checking;
  CLI::App& checkVerb = line.addVerb(
      "check", "Print the program's hash if the file holds an executable; reads no payload",
      "  popinspect check model.pop\n  popinspect check model.pop --hash 1f2e --target arch=sm_90",
      [&] { return check(checking); });
  checkVerb.add_option("FILE", checking.file)->required();
  checkVerb.add_option("--hash", checking.hash, "Require this hash, in hex");
  checkVerb.add_option("--program", checking.program, "The program meant, if there are several");
  checkVerb.add_option("--target", checking.target, kTargetHelp);
  addOnConflict(checkVerb, checking.onConflict);

  std::vector<std::string> files;
  unsigned threads = 0;
  std::vector<std::string> keyFiles;
  CLI::App& verifyVerb =
      line.addVerb("verify", "Check every byte",
                   "  popinspect verify *.pop\n  ssh host cat model.pop | popinspect verify -\n"
                   "  popinspect verify s3://models/net.pop --key release.pem.pub",
                   [&] { return verifyFiles(files, threads, keyFiles); });
  verifyVerb.add_option("FILE", files)->required();
  verifyVerb.add_option("--threads", threads, "Default: one for each CPU, up to 16");
  addKeys(verifyVerb, keyFiles);

  SectionChoice choice;
  std::string output;
  bool atomic = true;
  CLI::App& extractVerb =
      line.addVerb("extract", "Write one section's payload, checked and decoded",
                   "  popinspect extract model.pop net -o net.so\n"
                   "  popinspect extract model.pop net --target arch=sm_90 -o - | wc -c",
                   [&] { return extract(choice, output, atomic); });
  addSectionChoice(extractVerb, choice);
  extractVerb.add_option("-o,--output", output, "A file, or a folder to put it in")->required();
  addNoAtomic(extractVerb, atomic);

  std::uint64_t limit = 64;
  CLI::App& valuesVerb = line.addVerb(
      "values", "Show the statistics and the first values of a tensor or a feed",
      "  popinspect values model.pop w0 --limit 8", [&] { return showValues(choice, limit); });
  addSectionChoice(valuesVerb, choice);
  valuesVerb.add_option("--limit", limit, "How many values to print (default: 64)")
      ->check(CLI::NonNegativeNumber);

  CLI::App& unpackVerb = line.addVerb(
      "unpack", "Write every payload, and a manifest for `poppack create`, to a new folder",
      "  popinspect unpack model.pop -o parts", [&] { return unpack(choice, output, atomic); });
  unpackVerb.add_option("FILE", choice.file)->required();
  unpackVerb.add_option("-o,--output", output, "A new or empty folder")->required();
  addNoAtomic(unpackVerb, atomic);
  addOnConflict(unpackVerb, choice.onConflict);
  addKeys(unpackVerb, choice.keyFiles);

  std::string first;
  std::string second;
  CLI::App& diffVerb =
      line.addVerb("diff", "Compare descriptors and digests, however the payloads are stored",
                   "  popinspect diff old.pop new.pop", [&] { return diff(first, second); });
  diffVerb.add_option("A", first)->required();
  diffVerb.add_option("B", second)->required();

  line.app().callback([&] {
    const bool listsToo =
        listing.json || listing.allowTornTail || !listing.files.empty() || !listing.kinds.empty();
    if (listsToo && !line.app().get_subcommands().empty()) throw UsageError("the verb comes first");
  });
  return line.run(argc, argv, [&] { return list(listing); });
}

}  // namespace
}  // namespace poppack::tools

int main(int argc, char** argv) {
  poppack::os::undoChangesOnTermination();
  return poppack::tools::runTool("popinspect", [&] { return poppack::tools::run(argc, argv); });
}
