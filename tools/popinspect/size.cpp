#include <algorithm>

#include "common/console.hpp"
#include "common/text.hpp"
#include "os/process/environment.hpp"
#include "popinspect/package.hpp"
#include "popinspect/size_report.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/remote.hpp"
#include "support/call_context.hpp"

namespace poppack::tools {
namespace {

constexpr std::string_view kUnused = "unused";

struct SizeBudget {
  std::string what;  // Empty for the whole file.
  std::uint64_t most;
};

SizeBudget parseBudget(const std::string& text, bool hasDevices) {
  const std::size_t equals = text.rfind('=');
  const std::string what = equals == std::string::npos ? "" : text.substr(0, equals);
  const auto most = os::parseAmount(detail::lowerCase(text.substr(equals + 1)), os::Amount::Size);
  if (!most) {
    throw UsageError("--budget takes a size such as 500M, sm_90=1.5G or unused=0, not " +
                     quote(text));
  }
  if (what == kUnused && !hasDevices) throw UsageError("--budget unused needs a --device");
  return {what, *most};
}

// "sm_90" also stands for "sm_90a", and "gfx90a" for "gfx90a:xnack-".
bool isKindOf(const std::string& label, const std::string& arch) {
  if (label == arch || label.starts_with(arch + ':')) return true;
  return arch.find('_') != std::string::npos && (label == arch + 'a' || label == arch + 'f');
}

bool isGpuArch(std::string name) {
  if (name.starts_with("compute_") || name.starts_with("lto_"))
    name.replace(0, name.find('_'), "sm");
  if (name.starts_with("gfx") && name.ends_with("-generic")) return true;
  return (name.starts_with("sm_") || name.starts_with("gfx")) && name == detail::lowerCase(name) &&
         name.find_first_of(", ") == std::string::npos &&
         !detail::failureOf([&] { (void)targetsOf(name); });
}

std::uint64_t sizeUnder(const SizeBudget& budget, const SizeReport& report) {
  if (budget.what.empty()) return report.total.stored;
  if (budget.what == kUnused) return sumOf(report.unused).stored;
  std::optional<std::uint64_t> size;
  for (const auto& [role, totals] : report.byLabel) {
    for (const auto& [label, sizes] : totals) {
      if (isKindOf(label, budget.what)) size = size.value_or(0) + sizes.stored;
    }
  }
  // A budget of zero can keep an architecture out. But one that is misspelt must not pass.
  if (size || isGpuArch(budget.what)) return size.value_or(0);
  throw UsageError("--budget: the file has no architecture called " + quote(budget.what));
}

bool isWithin(const SizeBudget& budget, const SizeReport& report) {
  const std::uint64_t size = sizeUnder(budget, report);
  if (size <= budget.most) return true;
  printError(fmt::format("popinspect: {}: {} takes {} bytes, which is {} over its budget\n",
                         quotedIfUnsafe(report.file),
                         budget.what.empty() ? "the file" : quotedIfUnsafe(budget.what), size,
                         humanSize(size - budget.most)));
  return false;
}

// With the container's own bytes, the members add up to the file.
Inventory wholeInventoryOf(const Package& package, const std::vector<Targets>& devices,
                           unsigned threads) {
  Inventory members = package.measure(package.entries(), devices, {.threads = threads});
  std::uint64_t rest = package.source().size();
  for (const Package::Entry& entry : package.entries()) rest -= std::min(rest, entry.sizes.stored);
  if (rest != 0) members.push_back({kOverhead, "", {{Role::Other, kOverhead, {rest, rest}}}});
  return members;
}

}  // namespace

Exit showSizes(const InspectArguments& arguments) {
  const std::optional<std::string>& page = arguments.html;
  if (page == "-" && arguments.json) throw UsageError("--json and --html cannot both be printed");
  const auto isPage = [&](const std::string& input) { return page && isSameFile(input, *page); };
  if (isPage(arguments.file) || std::ranges::any_of(arguments.bases, isPage)) {
    throw UsageError(*page + " is the file being read, and would be lost");
  }
  const std::vector<Targets> devices = arguments.devices();
  std::vector<std::string> deviceNames = arguments.deviceNames;
  deviceNames.insert(deviceNames.end(), arguments.targets.begin(), arguments.targets.end());
  std::vector<SizeBudget> budgets;
  budgets.reserve(arguments.budgets.size());
  for (const std::string& text : arguments.budgets)
    budgets.push_back(parseBudget(text, !devices.empty()));

  const ReaderOptions reading = arguments.reading();
  const Package package(openBinary(arguments.file, arguments), reading);
  const Inventory members = wholeInventoryOf(package, devices, arguments.threads);
  const SizeReport report(shownName(arguments.file), members, deviceNames);
  std::vector<std::string> names;
  if (page || arguments.json) names = demangledSymbols(report, arguments.threads);
  if (page) writeSizePage(report, names, *openOutput(*page, arguments.output));
  if (arguments.json) {
    printSizesAsJson(report, names, arguments.threads);
  } else if (page != "-") {
    printSizes(report, arguments.top);
  }
  bool isFine = !reportUnreadable(members);
  for (const SizeBudget& budget : budgets) isFine = isWithin(budget, report) && isFine;
  return isFine ? Exit::Fine : Exit::Failed;
}

void suggestSizeVerb(const std::vector<std::string>& files) {
  const auto isBinary = [](const std::string& file) {
    return !remote::isUrl(file) && !isPipe(file) &&
           detail::tolerating(
               [&] {
                 return typeOf(startOf(*inputNamed(file).open())) != BinaryInput::Type::Poppack;
               },
               [](const Error&) { return false; });
  };
  if (std::ranges::any_of(files, isBinary)) {
    printError("To look into compiled code or a wheel, run `popinspect size FILE`.\n");
  }
}

}  // namespace poppack::tools
