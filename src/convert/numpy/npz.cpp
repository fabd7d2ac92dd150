#include "convert/numpy/npz.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "convert/common/identify.hpp"
#include "convert/numpy/npy.hpp"
#include "convert/numpy/zip_archive.hpp"

namespace poppack::convert {
namespace {

constexpr std::string_view kNpySuffix = ".npy";

// As numpy.load() names it.
std::string arrayName(const std::string& member) {
  return member.substr(0, member.size() - (member.ends_with(kNpySuffix) ? kNpySuffix.size() : 0));
}

void addMember(ImportPlan& plan, const ZipMember& member) {
  const Region& bytes = member.bytes;
  if (member.name.ends_with("/data.pkl")) {
    fail(ErrorCode::Unsupported,
         "this is a PyTorch checkpoint, and so a pickle; convert it in Python, with "
         "poppack.torch.import_file");
  }
  // The Finder adds a namesake for each file, which holds its extended attributes.
  const bool claimsToBeArray =
      member.name.ends_with(kNpySuffix) && !member.name.starts_with("__MACOSX/");
  if (!claimsToBeArray && bytes.start(kNpyMagic.size()) != kNpyMagic) {
    plan.items.push_back({{.name = member.name}, std::nullopt, {bytes}});
    return;
  }
  const Contents contents = readNpy(bytes, bytes.size(), arrayName(member.name));
  plan.add(contents.tensors.front(), bytes);
  if (contents.end != bytes.size()) {
    bytes.text(bytes.size() - 1, 1, "its checksum");
    plan.notes.push_back(fmt::format("{}: left out the {} bytes after its array", bytes.name(),
                                     bytes.size() - contents.end));
  }
}

void checkMemberName(const OutgoingTensor& tensor, const std::set<std::string_view>& names) {
  std::string path = "/" + tensor.name;
  std::ranges::replace(path, '\\', '/');
  if (path.find("/../") != std::string::npos) {
    refuse(tensor, "unzipped, a member of that name would land outside its folder");
  }
  if (path.find('\0') != std::string::npos)
    refuse(tensor, "a zip member's name cannot hold a zero");
  if (tensor.name.ends_with(kNpySuffix) && names.contains(arrayName(tensor.name))) {
    refuse(tensor, "NumPy would take it for " + tensorCalled(arrayName(tensor.name)));
  }
}

}  // namespace

ImportPlan planNpz(const Region& file) {
  std::vector<ZipMember> members = withContext(file.name(), [&] { return readZip(file); });
  std::erase_if(members, [](const ZipMember& member) {
    return member.name.ends_with('/') && member.bytes.size() == 0;
  });
  // Saving again into an open archive adds a namesake, and NumPy reads the last.
  std::map<std::string_view, const ZipMember*> latest;
  for (const ZipMember& member : members) latest[member.name] = &member;

  ImportPlan plan;
  std::vector<std::string> superseded;
  for (const ZipMember& member : members) {
    if (latest[member.name] == &member) {
      withContext(member.bytes.name(), [&] { addMember(plan, member); });
    } else {
      superseded.push_back(quote(member.name));
    }
  }
  noteEach(plan.notes, "left out members that a later namesake replaces", superseded);
  if (!members.empty() &&
      std::ranges::none_of(plan.items, [](const auto& item) { return item.info.has_value(); })) {
    fail(ErrorCode::Unsupported, "{}: it is a zip archive, but has no .npy array", file.name());
  }
  return plan;
}

FilePieces writeNpz(ExportJob& job, Progress& progress) {
  std::set<std::string_view> names;
  for (const OutgoingTensor& tensor : job.tensors) names.insert(tensor.name);
  std::vector<ZipMember> members;
  std::uint64_t size = 0;
  for (OutgoingTensor& tensor : job.tensors) {
    checkMemberName(tensor, names);
    members.push_back({tensor.name + std::string(kNpySuffix), npyFileOf(job, tensor)});
    size += members.back().bytes.size();
  }
  // Each byte goes into the archive, and then to the output.
  progress.setRemaining(2 * size);
  return {{writeZip(members, progress)}};
}

}  // namespace poppack::convert
