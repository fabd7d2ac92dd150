#include <set>

#include "convert/common/input_file.hpp"
#include "convert/common/remainder.hpp"
#include "convert/gguf/gguf.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

constexpr const char* kPartNumber = "split.no";
constexpr const char* kPartCount = "split.count";
constexpr const char* kTensorTotal = "split.tensors.count";

const Attributes& ggufValuesOf(const Contents& contents) {
  return contents.attributes.at(kGgufAttribute).as<Attributes>();
}

// Nothing in a part names the others: they are found by a pattern in its own name.
std::vector<std::filesystem::path> pathsOfParts(const std::filesystem::path& path,
                                                const Attributes& values) {
  constexpr std::uint64_t kMostParts = 65'535;
  const std::uint64_t count = ggufCount(values, kPartCount).value_or(0);
  if (count <= 1) return {};
  const std::uint64_t own = ggufCount(values, kPartNumber).value_or(0);
  if (count > kMostParts || own >= count) {
    fail(ErrorCode::Corrupt, "{} is {} and {} is {}", kPartNumber, own, kPartCount, count);
  }
  const std::string name = toText(path.filename());
  const std::string mark = fmt::format("{:05}-of-{:05}", own + 1, count);
  const std::size_t found = detail::lowerCase(name).find(mark);
  if (found == std::string::npos) {
    fail(ErrorCode::NotFound,
         "it is part {} of {} of a split model, and the others can be found only if its name is "
         "like NAME-{}.gguf",
         own + 1, count, mark);
  }
  std::vector<std::filesystem::path> paths;
  for (std::uint64_t number = 1; number <= count; ++number) {
    std::string other = name;
    other.replace(found, 5, fmt::format("{:05}", number));
    paths.push_back(path.parent_path() / toPath(other));
  }
  return paths;
}

Contents readPart(const Region& file, std::uint64_t number, std::uint64_t count) {
  Contents contents = readGguf(file, file.size());
  const Attributes& values = ggufValuesOf(contents);
  if (ggufCount(values, kPartNumber) != number || ggufCount(values, kPartCount) != count) {
    fail(ErrorCode::Corrupt, "its metadata does not say that it is part {} of {}", number + 1,
         count);
  }
  return contents;
}

}  // namespace

Attributes withoutSplitKeys(Attributes values) {
  for (const char* key : {kPartNumber, kPartCount, kTensorTotal}) values.erase(key);
  return values;
}

std::optional<ImportPlan> planSplitGguf(const std::filesystem::path& path, const Contents& contents,
                                        const OpenCompanion& open) {
  const std::string name = printable(toText(path));
  const auto paths = withContext(name, [&] { return pathsOfParts(path, ggufValuesOf(contents)); });
  if (paths.empty()) return std::nullopt;

  ImportPlan plan;
  Attributes values;
  std::set<std::string> tensors;
  std::vector<std::string> leftOut;
  for (std::size_t number = 0; number < paths.size(); ++number) {
    const Region file = withContext(fmt::format("part {} of {}", number + 1, paths.size()),
                                    [&] { return open(paths[number]); });
    const Contents part =
        withContext(file.name(), [&] { return readPart(file, number, paths.size()); });
    for (const StoredTensor& tensor : part.tensors) {
      if (!tensors.insert(tensor.name).second) {
        fail(ErrorCode::Corrupt, "{}: {} is in an earlier part too", file.name(),
             tensorCalled(tensor.name));
      }
      plan.add(tensor, file);
    }
    // The first part has the model's metadata, and its remainder the large values.
    if (number == 0) addRemainder(plan, Format::Gguf, file, part);
    for (const auto& [key, value] : withoutSplitKeys(ggufValuesOf(part))) {
      if (number == 0) values[key] = value;
      if (values.contains(key) && values[key] == value) continue;
      leftOut.push_back(fmt::format("{} of {}", quote(key), file.name()));
    }
  }
  const auto total =
      withContext(name, [&] { return ggufCount(ggufValuesOf(contents), kTensorTotal); });
  if (total && *total != tensors.size()) {
    fail(ErrorCode::Corrupt, "{}: {} is {}, but the parts have {} tensors", name, kTensorTotal,
         *total, tensors.size());
  }
  noteEach(plan.notes, "left out metadata that is not the first part's", leftOut);
  plan.attributes[kGgufAttribute] = std::move(values);
  return plan;
}

}  // namespace poppack::convert
