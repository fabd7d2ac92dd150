#include "common/command_line.hpp"
#include "common/text.hpp"
#include "os/file_status.hpp"
#include "os/undo_on_signal.hpp"
#include "popcache/verbs.hpp"

namespace poppack::tools {
namespace {

Exit run(int argc, char** argv) {
  CommandLine line("popcache", "Runs programs with the compile cache, and looks after it.",
                   "  popcache run -- ./my_opencl_program\n"
                   "  popcache stats\n"
                   "  popcache why\n");
  CacheArguments flags;
  std::vector<std::string> words;
  bool json = false;
  // An empty variable in a script must not stand for a default, such as the user's whole cache.
  const auto notEmpty = [](const std::string& value) { return value.empty() ? "it is empty" : ""; };
  const auto addVerb = [&](const std::string& name, const std::string& about,
                           const std::string& examples,
                           const std::function<Exit(const cache::Cache&)>& action) -> CLI::App& {
    CLI::App& verb =
        line.addVerb(name, about, examples, [&flags, action] { return action(openCache(flags)); });
    verb.add_option("--dir", flags.directory, "Default: $POPPACK_CACHE_DIR, or ~/.cache/poppack")
        ->type_name("DIR")
        ->check(notEmpty);
    return verb;
  };
  const auto addCaps = [&](CLI::App& verb) {
    verb.add_option("--max-size", flags.maxSize, "Such as 500M (default: 5G)")
        ->type_name("SIZE")
        ->check(notEmpty);
    verb.add_option("--max-entries", flags.maxEntries, "Default: 1000000")
        ->type_name("COUNT")
        ->check(notEmpty);
  };
  const auto addSearchPath = [&](CLI::App& verb) {
    addRepeated(verb, "--path", flags.searchPath, "Also read this pack or directory")
        ->type_name("PLACE");
  };
  const auto addSharing = [&](CLI::App& verb) {
    verb.preparse_callback([&](std::size_t /*arguments*/) { flags.shares = true; });
    verb.add_option("--remote", flags.remote, "Share through redis://, http://, https:// or s3://")
        ->type_name("URL")
        ->check(notEmpty);
    verb.add_flag("--remote-read-only", flags.remoteReadOnly, "Upload nothing");
    addRepeated(verb, "--trusted-key", flags.trustedKeys,
                "Take from others only what this public key signed")
        ->type_name("PEM")
        ->check(notEmpty);
    verb.add_option("--signing-key", flags.signingKey, "Sign new entries with this private key")
        ->type_name("PEM")
        ->check(notEmpty);
  };
  const auto addJson = [&](CLI::App& verb) { verb.add_flag("--json", json, "For scripts"); };
  const auto addPlaces = [&](CLI::App& verb) {
    verb.add_option("PLACE", words, "Cache directories and packs (default: the cache's directory)");
  };

  const auto placesToRead = [&](const cache::Cache& cache) {
    return words.empty() ? placesMeant(cache, words) : withPacksWithin(words);
  };

  bool requireHits = false;
  std::vector<std::string> command;
  CLI::App& runVerb =
      addVerb("run", "Run a command whose OpenCL builds go through the cache",
              "  popcache run -- python train.py\n"
              "  popcache run --path kernels.pop --read-only --require-hits -- ./app",
              [&](const auto& cache) {
                if (command.empty()) throw UsageError("name a command after --");
                return runCommand(cache, command, requireHits);
              });
  runVerb.add_flag("--require-hits", requireHits, "Fail if anything is compiled");
  runVerb.add_flag("--read-only", flags.readOnly, "Write nothing to the cache");
  addSearchPath(runVerb);
  addCaps(runVerb);
  addSharing(runVerb);

  addJson(addVerb("stats", "Count hits, misses, entries and bytes", "  popcache stats --json",
                  [&](const auto& cache) { return printStats(cache, json); }));

  CLI::App& listVerb =
      addVerb("list", "Show the entries and their keys", "  popcache list kernels.pop",
              [&](const auto& cache) { return listEntries(placesToRead(cache), json); });
  addPlaces(listVerb);
  addJson(listVerb);

  addPlaces(addVerb(
      "verify", "Check every byte of every entry", "  popcache verify", [&](const auto& cache) {
        // A mistyped directory must not pass for a sound one.
        if (words.empty() && !flags.directory.empty() && !os::statusOf(cache.options().directory)) {
          throw std::runtime_error("there is no directory " + quote(flags.directory));
        }
        warnOfUncheckedKeys(cache);
        return verifyEntries(placesToRead(cache));
      }));

  addCaps(addVerb("prune", "Remove the least recently used entries, down to the caps",
                  "  popcache prune --max-size 500M",
                  [](const auto& cache) { return printRemoved(prune(cache)); }));

  addVerb("clear", "Remove all that the cache made, and nothing else", "  popcache clear",
          [](const auto& cache) { return printRemoved(clear(cache)); });

  std::string output;
  bool compress = false;
  bool atomic = true;
  CLI::App& packVerb =
      addVerb("pack", "Put entries into one file, to ship with an application",
              "  popcache pack --dir recorded -o kernels.pop\n"
              "  popcache pack nvidia.pop amd.pop -o kernels.pop --compress",
              [&](const auto& cache) {
                os::undoChangesOnTermination();
                warnOfUncheckedKeys(cache);
                return makePack(placesMeant(cache, words), output, compress, atomic);
              });
  addPlaces(packVerb);
  packVerb.add_option("-o,--output", output)->required();
  packVerb.add_flag("--compress", compress, "Use zstd");
  addNoAtomic(packVerb, atomic);

  std::size_t count = 5;
  CLI::App& whyVerb =
      addVerb("why", "Say how the latest misses differed from the nearest entries",
              "  popcache why", [&](const auto& cache) { return why(cache, count, json); });
  whyVerb.add_option("-n,--count", count, "How many (default: 5)")->check(CLI::Range(1, 32));
  addSearchPath(whyVerb);
  addJson(whyVerb);

  CLI::App& doctorVerb = addVerb("doctor", "Check each tier, and that the layer is really loaded",
                                 "  popcache doctor", doctor);
  addSearchPath(doctorVerb);
  addSharing(doctorVerb);

  // The command's words must reach it as they are, whatever they look like.
  if (argc > 1 && argv[1] == std::string_view("run")) {
    char** dashes = std::find(argv, argv + argc, std::string_view("--"));
    if (dashes != argv + argc) command.assign(dashes + 1, argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  return line.run(argc, argv, []() -> Exit { throw UsageError("name a verb"); });
}

}  // namespace
}  // namespace poppack::tools

int main(int argc, char** argv) {
  return poppack::tools::runTool("popcache", [&] { return poppack::tools::run(argc, argv); });
}
