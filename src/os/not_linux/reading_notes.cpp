#include <vector>

#include "os/not_linux/reading_notes.hpp"
#include "os/process/fork_safe.hpp"

namespace poppack::os {
namespace {

using Notes = std::vector<std::weak_ptr<const FileId>>;

struct NotedFiles {
  ForkSafeMutex changing;
  Replaceable<Notes> notes;
};

// Never destroyed, since another thread may open a file while the process exits.
NotedFiles& notedFiles() {
  static auto* const kFiles = new NotedFiles;
  return *kFiles;
}

std::shared_ptr<const FileId> noteOf(const FileId& file) {
  for (const auto& each : notedFiles().notes.get()) {
    if (auto note = each.lock(); note && *note == file) return note;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const void> noteReading(const File& file) {
  auto note = std::make_shared<const FileId>(file.status().id);
  const std::lock_guard lock(notedFiles().changing);
  if (auto earlier = noteOf(*note)) return earlier;
  Notes notes = notedFiles().notes.get();
  std::erase_if(notes, [](const auto& each) { return each.expired(); });
  notes.push_back(note);
  notedFiles().notes.set(std::move(notes));
  return note;
}

bool isNotedAsRead(const FileId& file) { return noteOf(file) != nullptr; }

}  // namespace poppack::os
