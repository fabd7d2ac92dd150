#include "faults/journal.hpp"

#include <sys/stat.h>

#include <mutex>
#include <random>

namespace poppack::test {
namespace {

constexpr std::size_t kFates = 6;
constexpr std::size_t kMostStatesOfACut = kFates * kFates * kFates;

ino_t fileAt(const fs::path& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Journal::Journal(const fs::path& path, const std::function<void()>& work)
    : path_(path),
      firstFile_(fileAt(path)),
      firstContent_(firstFile_ == kNoFile ? "" : readFile(path)),
      named_(firstFile_) {
  {
    std::mutex mutex;
    const DiskWatch watch([&](const DiskCall& call) {
      const std::scoped_lock lock(mutex);
      record(call);
    });
    work();
  }
  if (named_ != fileAt(path) ||
      contentOf(named_, steps_.size(), [] { return Fate::Kept; }) != readFile(path)) {
    throw std::logic_error("the journal missed a call");
  }
}

void Journal::record(const DiskCall& call) {
  if (const ino_t now = fileAt(path_); now != named_) {
    named_ = now;
    steps_.push_back({Action::Rename, now});
  }
  struct stat status {};
  if (call.kind == DiskCall::Named || ::fstat(call.file, &status) != 0) return;
  const ino_t file = status.st_ino;
  if (call.kind == DiskCall::Wrote) {
    steps_.push_back({Action::Write, file, call.offset, std::string(call.bytes)});
  } else if (call.kind == DiskCall::Resized) {
    steps_.push_back({Action::Resize, file, static_cast<std::size_t>(status.st_size)});
  } else {
    steps_.push_back(
        {file == fileAt(path_.parent_path()) ? Action::SyncFolder : Action::SyncFile, file});
  }
}

std::set<Journal::State> Journal::statesAtAnyMoment() const {
  std::set<State> states;
  for (std::size_t count = 0; count <= steps_.size(); ++count) states.merge(statesAfter(count));
  return states;
}

std::set<Journal::State> Journal::statesAfter(std::size_t count) const {
  std::vector<ino_t> mayBeNamed{firstFile_};
  for (const Step& step : std::span(steps_).first(count)) {
    if (step.action == Action::Rename) mayBeNamed.push_back(step.file);
    if (step.action == Action::SyncFolder) mayBeNamed = {mayBeNamed.back()};
  }
  std::set<State> states;
  for (const ino_t file : mayBeNamed) addStatesOf(file, count, states);
  return states;
}

void Journal::addStatesOf(ino_t file, std::size_t count, std::set<State>& states) const {
  if (file == kNoFile) {
    states.emplace();
    return;
  }
  std::size_t combinations = 1;
  states.insert(contentOf(file, count, [&] {
    if (combinations <= kMostStatesOfACut) combinations *= kFates;
    return Fate::Kept;
  }));
  states.insert(contentOf(file, count, [] { return Fate::Dropped; }));
  std::mt19937 random(count);
  for (std::size_t number = 1; number < std::min(combinations, kMostStatesOfACut); ++number) {
    std::size_t digits = number;
    states.insert(contentOf(file, count, [&] {
      const std::size_t drawn =
          combinations > kMostStatesOfACut ? random() : std::exchange(digits, digits / kFates);
      return static_cast<Fate>(drawn % kFates);
    }));
  }
}

std::string Journal::contentOf(ino_t file, std::size_t count,
                               const std::function<Fate()>& fates) const {
  std::size_t synced = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (steps_[i].action == Action::SyncFile && steps_[i].file == file) synced = i;
  }
  std::string content = file == firstFile_ ? firstContent_ : "";
  for (std::size_t i = 0; i < count; ++i) {
    const Step& step = steps_[i];
    if (step.file != file || (step.action != Action::Write && step.action != Action::Resize))
      continue;
    apply(step, i < synced ? Fate::Kept : fates(), content);
  }
  return content;
}

void Journal::apply(const Step& step, Fate fate, std::string& content) {
  if (fate == Fate::Dropped) return;
  if (step.action == Action::Resize) return content.resize(step.offset);
  const std::size_t size = step.bytes.size();
  std::string bytes = fate == Fate::Garbled ? noise(size, step.offset) : step.bytes;
  if (fate == Fate::Zeroed) bytes.assign(size, '\0');
  if (fate == Fate::FrontKept) bytes.resize(size / 2);
  const std::size_t skipped = fate == Fate::BackKept ? size / 2 : 0;
  content.resize(std::max(content.size(), step.offset + bytes.size()));
  content.replace(step.offset + skipped, bytes.size() - skipped, bytes, skipped);
}

}  // namespace poppack::test
