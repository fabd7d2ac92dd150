#include <fmt/format.h>

#include <cerrno>

#include "common/console.hpp"
#include "common/text.hpp"
#include "os/files/temporary.hpp"
#include "os/process/environment.hpp"
#include "os/programs/command.hpp"
#include "popcache/layer.hpp"
#include "popcache/verbs.hpp"
#include "poppack/log.hpp"

namespace poppack::tools {
namespace {

// Returns only if it fails, with the status that a shell would give.
int replaceProcessWith(const std::vector<std::string>& command) {
  const int cause = os::execute(command);
  printError(fmt::format("popcache: cannot run {}: {}\n", quote(command.front()),
                         std::generic_category().message(cause)));
  return cause == ENOENT ? 127 : 126;
}

Exit judge(const cache::Cache& used, const std::filesystem::path& reportDirectory) {
  // The misses are in the report, and the entries that they were near to in the cache.
  const cache::Cache report(
      {.directory = reportDirectory, .searchPath = {used.options().directory}});
  const cache::Stats stats = cache::stats(report);
  const std::vector<cache::Miss> misses = cache::explainMisses(report);
  const std::uint64_t compiles =
      std::max<std::uint64_t>(stats.misses + stats.uncacheable + stats.incomplete, misses.size());
  if (compiles > 0) {
    printError(describeMisses(misses));
    throw std::runtime_error(fmt::format("--require-hits: {} and {}", counted(compiles, "compile"),
                                         counted(stats.hits, "hit")));
  }
  if (stats.hits == 0) {
    throw std::runtime_error(
        "--require-hits: the command never used the cache, so whatever it compiled went unseen; "
        "for Python's frameworks give --frameworks, or else try `popcache doctor`");
  }
  return Exit::Fine;
}

}  // namespace

Exit runCommand(const cache::Cache& cache, const std::vector<std::string>& command,
                bool requireHits) {
  if (const std::string refusal = refusalOfRemote(cache); !refusal.empty()) logWarning(refusal);
  if (const auto layer = ownLayer()) {
    useLayer(*layer);
    // pyopencl's own cache adds a random name to each source, so that no other can hit.
    if (!os::rawVariable("PYOPENCL_NO_CACHE")) os::setVariable("PYOPENCL_NO_CACHE", "1");
  }
  if (!requireHits) return static_cast<Exit>(replaceProcessWith(command));
  const os::TemporaryDirectory report;
  os::setVariable("POPPACK_CACHE_REPORT_DIR", report.path());
  const int status = os::runInChildProcess([&] { return replaceProcessWith(command); });
  return status != 0 ? static_cast<Exit>(status) : judge(cache, report.path());
}

}  // namespace poppack::tools
