#pragma once

#include <sys/types.h>

#include <set>

#include "faults/injection.hpp"
#include "support/support.hpp"

namespace poppack::test {

/// What some work did to the file at one path, call by call, and so what a power cut could leave
/// there. As in SQLite's crash tests, the disk promises nothing about a write or a change of a name
/// until it has been synced, and does not keep their order.
class Journal {
 public:
  /// The file's bytes, or nothing if the path leads nowhere.
  using State = std::optional<std::string>;

  /// Runs `work`. Throws if it changes the file by a call that the journal does not see.
  Journal(const fs::path& path, const std::function<void()>& work);

  /// The states of a cut at any moment. They are all there if they are few, and else a sample.
  std::set<State> statesAtAnyMoment() const;
  /// The same for a cut after `work` has returned.
  std::set<State> statesAfterwards() const { return statesAfter(steps_.size()); }

 private:
  enum class Action { Write, Resize, SyncFile, Rename, SyncFolder };
  enum class Fate { Kept, Dropped, Zeroed, Garbled, FrontKept, BackKept };
  static constexpr ino_t kNoFile = 0;

  struct Step {
    Action action;
    ino_t file = kNoFile;
    /// For Resize, the new size.
    std::size_t offset = 0;
    std::string bytes{};
  };

  void record(const DiskCall& call);
  std::set<State> statesAfter(std::size_t count) const;
  /// The file after the first `count` steps, if each that is not synced meets the next of `fates`.
  std::string contentOf(ino_t file, std::size_t count, const std::function<Fate()>& fates) const;
  void addStatesOf(ino_t file, std::size_t count, std::set<State>& states) const;
  static void apply(const Step& step, Fate fate, std::string& content);

  fs::path path_;
  ino_t firstFile_;
  std::string firstContent_;
  ino_t named_;
  std::vector<Step> steps_;
};

}  // namespace poppack::test
