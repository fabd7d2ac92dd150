#include "common/command_line.hpp"
#include "os/files/undo_on_signal.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

void addKinds(CLI::App& verb, InspectArguments& arguments) {
  addRepeated(verb, "--kind", arguments.kinds,
              "Take only the sections of this kind: executable, metadata, opaque,\n"
              "tensor, feed or signature")
      ->type_name("KIND");
}

void addSectionChoice(CLI::App& verb, InspectArguments& arguments) {
  verb.add_option("FILE", arguments.file, "The Poppack file to read")->required();
  verb.add_option("NAME", arguments.name, "The section's name")->required();
  addKinds(verb, arguments);
  addChoosingFlags(verb, arguments);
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

  InspectArguments arguments;
  line.app().add_option("FILE", arguments.files, "The Poppack files to summarise");
  line.app().add_flag("--json", arguments.json, "Print a JSON object for each file");
  line.app().add_flag("--all", arguments.all,
                      "Show every section and entry point (default: a few entry points, and\n"
                      "for over 20 executables a summary by architecture)");
  addKinds(line.app(), arguments);
  line.app().add_flag_function(
      "--code,!--no-code", [&](std::int64_t count) { arguments.code = count > 0; },
      "Read the executables, and show their real format, architecture and\n"
      "entry points (default: yes, except for a URL)");
  addReadingFlags(line.app(), arguments);

  const auto addVerb = [&](const std::string& name, const std::string& about,
                           const std::string& examples,
                           Exit (*action)(const InspectArguments&)) -> CLI::App& {
    CLI::App& verb =
        line.addVerb(name, about, examples, [&arguments, action] { return action(arguments); });
    addReadingFlags(verb, arguments);
    return verb;
  };

  CLI::App& checkVerb = addVerb(
      "check",
      "Check quickly that a file is complete and has an executable, and\n"
      "print the program's hash, or how many programs there are. Reads\n"
      "no payload",
      "  popinspect check model.pop\n  popinspect check model.pop --hash 1f2e --device sm_90",
      check);
  leaveOut(checkVerb, {"--base", "--allow-torn-tail", "--threads"});
  checkVerb.add_option("FILE", arguments.file, "The Poppack file to check")->required();
  checkVerb.add_option("--hash", arguments.hash, "Fail unless the program has this hash, in hex");
  addChoosingFlags(checkVerb, arguments);

  CLI::App& verifyVerb =
      addVerb("verify", "Check every byte of each file for damage",
              "  popinspect verify *.pop\n  ssh host cat model.pop | popinspect verify -\n"
              "  popinspect verify s3://models/net.pop --key release.pem.pub",
              verifyFiles);
  leaveOut(verifyVerb, {"--on-conflict"});
  verifyVerb.add_option("FILE", arguments.files, "The Poppack files to check")->required();
  verifyVerb.add_flag("--json", arguments.json,
                      "Print a JSON object for each file, whose status is ok, missing,\n"
                      "damaged, unsigned, untrusted or unchecked");

  CLI::App& extractVerb =
      addVerb("extract", "Write one section's payload to a file, checked and decompressed",
              "  popinspect extract model.pop net -o net.so\n"
              "  popinspect extract model.pop net --device sm_89 -o - | wc -c",
              extract);
  addSectionChoice(extractVerb, arguments);
  extractVerb
      .add_option("-o,--output", arguments.destination,
                  "The file to write, or an existing folder in which to write a file\n"
                  "named after the section, percent-encoded")
      ->required();
  addOutputFlags(extractVerb, arguments.output);

  CLI::App& valuesVerb =
      addVerb("values", "Show the statistics and the first values of a tensor or a feed",
              "  popinspect values model.pop w0 --limit 8", showValues);
  addSectionChoice(valuesVerb, arguments);
  valuesVerb.add_option("--limit", arguments.limit, "How many values to print (default: 64)")
      ->check(CLI::NonNegativeNumber);

  CLI::App& unpackVerb =
      addVerb("unpack",
              "Write every payload to a folder, with a JSON manifest from which\n"
              "`poppack create` can rebuild the file, as one segment and with\n"
              "the default alignment",
              "  popinspect unpack model.pop -o parts", unpack);
  unpackVerb.add_option("FILE", arguments.file, "The Poppack file to unpack")->required();
  unpackVerb
      .add_option("-o,--output", arguments.destination,
                  "The folder to write to, which must be new or empty")
      ->required();
  addOutputFlags(unpackVerb, arguments.output);

  addVerb("lint",
          "Report labels that contradict the code, variants that are ambiguous,\n"
          "and anchors that disagree with their tensors. Formats and\n"
          "architectures of your own are not judged",
          "  popinspect lint model.pop", lint)
      .add_option("FILE", arguments.file, "The Poppack file to look at")
      ->required();

  CLI::App& diffVerb =
      addVerb("diff",
              "List what only the first file has (-), what only the second has (+),\n"
              "and what has changed (~). Payloads are compared by their stored\n"
              "digests (hashes), so compression makes no difference",
              "  popinspect diff old.pop new.pop", diff);
  leaveOut(diffVerb, {"--base", "--on-conflict", "--threads"});
  diffVerb.add_option("FILE", arguments.files, "The two Poppack files")->required()->expected(2);

  line.app().callback([&] {
    const auto given = line.app().get_options([](const CLI::Option* one) { return !one->empty(); });
    if (!given.empty() && !line.app().get_subcommands().empty()) {
      throw UsageError("the verb comes first");
    }
  });
  return line.run(argc, argv, [&] { return list(arguments); });
}

}  // namespace
}  // namespace poppack::tools

int main(int argc, char** argv) {
  poppack::os::undoChangesOnTermination();
  return poppack::tools::runTool("popinspect", [&] { return poppack::tools::run(argc, argv); });
}
