#pragma once

#include "support/support.hpp"

namespace poppack::test {

/// Something that changes what a folder holds, and must do so wholly or not at all.
struct Operation {
  /// Fills an empty folder.
  std::function<void(const fs::path&)> prepare;
  /// Whether it says that the change was made.
  std::function<bool(const fs::path&)> run;
  /// What a user would then find.
  std::function<std::string(const fs::path&)> observe;
  /// How many fsyncs must have succeeded before it may say so.
  int syncs = 0;
  /// It copes with storage that fails, and does not throw.
  bool absorbsIoErrors = false;
  /// If it cannot clean up, the old content is followed by part of the new.
  bool mayLeaveTornTail = false;
};

/// `change` works on a file that holds `old`.
Operation onFile(const std::string& old, const std::function<void(const fs::path&)>& change);

using Operations = std::map<std::string, Operation (*)()>;
Operations convertOperations();
Operations remoteOperations();
Operations signingOperations();

std::vector<std::string> operationNames();
Operation operationNamed(const std::string& name);

}  // namespace poppack::test
