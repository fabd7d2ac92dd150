#pragma once

#include "poppack/json.hpp"
#include "support/support.hpp"

namespace poppack::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs commands as a user would type them, in a folder of their own.
class Shell : public testing::Test {
 protected:
  Outcome run(const std::string& command) const {
    writeFile(logs_ / "script", "PATH='" POPPACK_TOOLS_DIR "':$PATH; cd '" + shellPath(dir.path()) +
                                    "'; set -e -o pipefail\n" + command);
    const std::string line =
        "cd '" + shellPath(logs_.path()) + "' && bash script >out 2>err </dev/null";
    const int status = runShell(line);
    return {status, readFile(logs_ / "out"), readFile(logs_ / "err")};
  }

  /// What a command prints, which must succeed in silence otherwise.
  std::string output(const std::string& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << command;
    EXPECT_EQ(outcome.err, "") << command;
    return outcome.out;
  }

  /// What a command complains of, which must exit with `status`.
  std::string complaint(const std::string& command, int status = 1) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, status) << command;
    return outcome.err;
  }

  /// The sections that `popinspect --json` lists.
  std::vector<Attributes> listed(const std::string& arguments) const {
    const Attribute json = fromJson(output("popinspect --json " + arguments));
    std::vector<Attributes> sections;
    for (const Attribute& section : json.as<Attributes>().at("sections").as<Attribute::List>()) {
      sections.push_back(section.as<Attributes>());
    }
    return sections;
  }

  TempDir dir;

 private:
  TempDir logs_;
};

}  // namespace poppack::test
