#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "common/console.hpp"
#include "common/text.hpp"
#include "popinspect/differences.hpp"
#include "popinspect/kernel_names.hpp"

namespace poppack::tools {
namespace {

// All of a file's kernels that have one name and architecture. There is usually one.
struct KernelCopies {
  std::uint64_t size = 0;
  std::uint64_t registers = 0;
  std::uint64_t sharedMemory = 0;
  std::multiset<Hash> digests;

  bool operator==(const KernelCopies&) const = default;
};

struct KernelChange {
  KernelCopies before;
  KernelCopies after;

  char sign() const { return before.digests.empty() ? '+' : after.digests.empty() ? '-' : '~'; }
  std::int64_t growth() const { return static_cast<std::int64_t>(after.size - before.size); }
};

// By name and architecture. Files and folders are often named for a version, so they do not count.
using KernelChanges = std::map<std::pair<std::string, std::string>, KernelChange>;

// The entries of `package` that may be code, and whose content `other` lacks. Equal ones count
// once, as they do when they are stored once.
std::vector<Package::Entry> entriesOnlyIn(const Package& package, const Package& other) {
  const auto mayBeCode = [](auto& one) {
    return !one.section || one.section->kind() == Kind::Executable;
  };
  std::set<Hash> seen;
  if (package.type() == other.type() && package.type() != BinaryInput::Type::Code) {
    for (const Package::Entry& entry : other.entries()) {
      if (mayBeCode(entry)) seen.insert(entry.digest);
    }
  }
  std::vector<Package::Entry> entries;
  for (const Package::Entry& entry : package.entries()) {
    if (mayBeCode(entry) && seen.insert(entry.digest).second) entries.push_back(entry);
  }
  return entries;
}

// Demangled names are compared, as an anonymous namespace has another symbol in each build.
void addSide(KernelChanges& changes, KernelCopies KernelChange::*side, const Inventory& members) {
  std::unordered_map<std::string_view, std::string> names;
  for (const Member& member : members) {
    for (const Piece& image : member.pieces) {
      for (const StoredKernel& kernel : image.kernels) {
        const auto [name, isNew] = names.try_emplace(kernel.name);
        if (isNew) name->second = kernelNameOf(kernel.name);
        KernelCopies& copies = changes[{name->second, image.label}].*side;
        copies.size += kernel.size;
        copies.registers = std::max(copies.registers, kernel.registers.value_or(0));
        copies.sharedMemory = std::max(copies.sharedMemory, kernel.sharedMemory.value_or(0));
        copies.digests.insert(kernel.digest);
      }
    }
  }
}

std::string describeChange(const KernelChange& change) {
  if (change.sign() != '~') return fmt::format("{:+} bytes", change.growth());
  const auto& [before, after] = change;
  std::string text = sizeChange(before.size, after.size);
  for (const auto& [what, from, to] :
       {std::tuple("registers", before.registers, after.registers),
        std::tuple("shared memory", before.sharedMemory, after.sharedMemory),
        std::tuple("copies", std::uint64_t{before.digests.size()},
                   std::uint64_t{after.digests.size()})}) {
    if (from != to) text += fmt::format(", {} {} -> {}", what, from, to);
  }
  return text;
}

}  // namespace

std::string sizeChange(std::uint64_t before, std::uint64_t after) {
  return fmt::format("{} -> {} bytes ({:+})", before, after,
                     static_cast<std::int64_t>(after - before));
}

void printKernelChanges(const Package& before, const Package& after, unsigned threads) {
  KernelChanges changes;
  for (const auto& [side, package, other] : {std::tuple(&KernelChange::before, &before, &after),
                                             std::tuple(&KernelChange::after, &after, &before)}) {
    const Inventory members = package->measure(entriesOnlyIn(*package, *other), {},
                                               {.threads = threads, .withDigests = true});
    reportUnreadable(members);
    addSide(changes, side, members);
  }
  std::multimap<std::int64_t, const KernelChanges::value_type*, std::greater<>> largestFirst;
  std::map<char, std::size_t> counts;
  std::int64_t growth = 0;
  for (const auto& one : changes) {
    if (one.second.before == one.second.after) continue;
    largestFirst.emplace(std::abs(one.second.growth()), &one);
    ++counts[one.second.sign()];
    growth += one.second.growth();
  }
  for (const auto& [size, one] : largestFirst) {
    const auto& [name, arch] = one->first;
    print("{} kernel {} for {}: {}\n", one->second.sign(), quotedIfUnsafe(name), arch,
          describeChange(one->second));
  }
  if (counts.empty()) return;
  print("kernels: {} came, {} went, {} changed; {:+} bytes, decoded\n", counts['+'], counts['-'],
        counts['~'], growth);
}

}  // namespace poppack::tools
