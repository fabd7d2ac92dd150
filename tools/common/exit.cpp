#include "common/exit.hpp"

#include <cstdio>
#include <iostream>
#include <system_error>

#include "common/text.hpp"
#include "poppack/log.hpp"

namespace poppack::tools {
namespace {

const char* currentTool = "";

void complain(std::string_view message) {
  std::fflush(stdout);
  std::cerr << currentTool << ": " << printable(message) << '\n';
}

}  // namespace

Exit reportingErrors(const std::function<Exit()>& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    complain(error.what());
    std::cerr << "Run with --help for more information.\n";
    return Exit::Usage;
  } catch (const std::exception& error) {
    complain(error.what());
    return Exit::Failed;
  }
}

int runTool(const char* toolName, const std::function<Exit()>& work) {
  currentTool = toolName;
  setLogCallback([](std::string_view message) { complain("warning: " + std::string(message)); });
  return static_cast<int>(reportingErrors([&] {
    const Exit status = work();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
    return status;
  }));
}

}  // namespace poppack::tools
