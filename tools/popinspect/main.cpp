#include "common/command_line.hpp"
#include "os/files/undo_on_signal.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

void addDevice(CLI::App& verb, std::optional<std::string>& target,
               std::optional<std::string>& device) {
  CLI::Option* exact =
      verb.add_option("--target", target,
                      "The device to choose a section for, as KEY=VALUE properties and\n"
                      "+FEATUREs, such as api=cuda,arch=sm_90,+fp8");
  verb.add_option("--device", device,
                  "Choose the best variant that runs on this device: host, or a name\n"
                  "such as sm_89, gfx942:xnack-, x86-64-v3 or aarch64")
      ->excludes(exact);
}

void addSectionChoice(CLI::App& verb, SectionChoice& choice) {
  verb.add_option("FILE", choice.file, "The Poppack file to read")->required();
  verb.add_option("NAME", choice.name, "The section's name")->required();
  verb.add_option("--kind", choice.kind,
                  "The section's kind: executable, metadata, opaque, tensor, feed or\n"
                  "signature");
  verb.add_option("--program", choice.program, "The program that the section belongs to");
  addDevice(verb, choice.target, choice.device);
  addOnConflict(verb, choice.onConflict);
  addKeys(verb, choice.keyFiles);
  addBases(verb, choice.bases);
}

Exit run(int argc, char** argv) {
  CommandLine line("popinspect",
                   "Shows, checks and unpacks Poppack files, and never changes them. A Poppack\n"
                   "file is a list of named sections; a section's bytes are called its payload.\n"
                   "A FILE may be an http://, https://, s3:// or hf:// URL.",
                   "  popinspect model.pop\n"
                   "  popinspect --json --kind tensor model.pop\n"
                   "  popinspect check model.pop\n"
                   "  popinspect extract model.pop net -o net.so\n");

  ListArguments listing;
  line.app().add_option("FILE", listing.files, "The Poppack files to summarise");
  line.app().add_flag("--json", listing.json, "Print a JSON object for each file");
  addRepeated(line.app(), "--kind", listing.kinds,
              "List only the sections of this kind: executable, metadata, opaque,\n"
              "tensor, feed or signature");
  line.app().add_flag("--allow-torn-tail", listing.allowTornTail,
                      "If the file ends in an unfinished append, show the complete part");
  line.app().add_flag_function(
      "--code,!--no-code", [&](std::int64_t count) { listing.code = count > 0; },
      "Read the executables, and show their real format, architecture and\n"
      "entry points (default: yes, except for a URL)");

  addKeys(line.app(), listing.keyFiles);
  addBases(line.app(), listing.bases);

  CheckArguments checking;
  CLI::App& checkVerb = line.addVerb(
      "check",
      "Check quickly that a file is complete and has an executable, and\n"
      "print the program's hash. Reads no payload",
      "  popinspect check model.pop\n  popinspect check model.pop --hash 1f2e --target arch=sm_90",
      [&] { return check(checking); });
  checkVerb.add_option("FILE", checking.file, "The Poppack file to check")->required();
  checkVerb.add_option("--hash", checking.hash, "Fail unless the program has this hash, in hex");
  checkVerb.add_option("--program", checking.program,
                       "The program to check, if the file has several");
  addDevice(checkVerb, checking.target, checking.device);
  addOnConflict(checkVerb, checking.onConflict);
  addKeys(checkVerb, checking.keyFiles);

  VerifyArguments verifying;
  CLI::App& verifyVerb =
      line.addVerb("verify", "Check every byte of each file for damage",
                   "  popinspect verify *.pop\n  ssh host cat model.pop | popinspect verify -\n"
                   "  popinspect verify s3://models/net.pop --key release.pem.pub",
                   [&] { return verifyFiles(verifying); });
  verifyVerb.add_option("FILE", verifying.files, "The Poppack files to check")->required();
  verifyVerb.add_option("--threads", verifying.threads,
                        "How many threads to use (default: one for each CPU, up to 16)");
  verifyVerb.add_flag("--json", verifying.json,
                      "Print a JSON object for each file, whose status is ok, missing,\n"
                      "damaged, unsigned, untrusted or unchecked");
  addKeys(verifyVerb, verifying.keyFiles);
  addBases(verifyVerb, verifying.bases);

  SectionChoice choice;
  std::string output;
  OutputArguments how;
  CLI::App& extractVerb =
      line.addVerb("extract", "Write one section's payload to a file, checked and decompressed",
                   "  popinspect extract model.pop net -o net.so\n"
                   "  popinspect extract model.pop net --device sm_89 -o - | wc -c",
                   [&] { return extract(choice, output, how); });
  addSectionChoice(extractVerb, choice);
  extractVerb
      .add_option("-o,--output", output,
                  "The file to write, or an existing folder in which to write a file\n"
                  "named after the section")
      ->required();
  addOutputFlags(extractVerb, how);

  std::uint64_t limit = 64;
  CLI::App& valuesVerb = line.addVerb(
      "values", "Show the statistics and the first values of a tensor or a feed",
      "  popinspect values model.pop w0 --limit 8", [&] { return showValues(choice, limit); });
  addSectionChoice(valuesVerb, choice);
  valuesVerb.add_option("--limit", limit, "How many values to print (default: 64)")
      ->check(CLI::NonNegativeNumber);

  CLI::App& unpackVerb = line.addVerb(
      "unpack",
      "Write every payload to a folder, with a JSON manifest from which\n"
      "`poppack create` can rebuild the file",
      "  popinspect unpack model.pop -o parts", [&] { return unpack(choice, output, how); });
  unpackVerb.add_option("FILE", choice.file, "The Poppack file to unpack")->required();
  unpackVerb
      .add_option("-o,--output", output, "The folder to write to, which must be new or empty")
      ->required();
  addOutputFlags(unpackVerb, how);
  addOnConflict(unpackVerb, choice.onConflict);
  addKeys(unpackVerb, choice.keyFiles);
  addBases(unpackVerb, choice.bases);

  CLI::App& lintVerb =
      line.addVerb("lint",
                   "Report labels that contradict the code, variants that are ambiguous,\n"
                   "and anchors that disagree with their tensors",
                   "  popinspect lint model.pop", [&] { return lint(choice); });
  lintVerb.add_option("FILE", choice.file, "The Poppack file to look at")->required();
  addOnConflict(lintVerb, choice.onConflict);
  addKeys(lintVerb, choice.keyFiles);
  addBases(lintVerb, choice.bases);

  std::string first;
  std::string second;
  CLI::App& diffVerb = line.addVerb(
      "diff",
      "List the differences between two files. Payloads are compared by\n"
      "their stored digests (hashes), so compression makes no difference",
      "  popinspect diff old.pop new.pop", [&] { return diff(first, second, choice.keyFiles); });
  diffVerb.add_option("A", first, "The first Poppack file")->required();
  diffVerb.add_option("B", second, "The second Poppack file")->required();
  addKeys(diffVerb, choice.keyFiles);

  line.app().callback([&] {
    const bool listsToo = listing.json || listing.allowTornTail || listing.code.has_value() ||
                          !listing.files.empty() || !listing.kinds.empty() ||
                          !listing.bases.empty() || !listing.keyFiles.empty();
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
