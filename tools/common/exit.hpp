#pragma once

#include <functional>
#include <stdexcept>

namespace poppack::tools {

/// What scripts see.
enum class Exit { Fine = 0, Failed = 1, Usage = 2, RecoveredWithLoss = 3 };

/// The command line is wrong in a way that the flag parser cannot see.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `work`. If it throws, prints the error and gives the matching status.
Exit reportingErrors(const std::function<Exit()>& work);

/// The body of main(): reportingErrors(), with warnings shown and a failure to print noticed.
int runTool(const char* toolName, const std::function<Exit()>& work);

}  // namespace poppack::tools
