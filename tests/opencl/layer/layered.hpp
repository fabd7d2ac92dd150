#pragma once

#include "support/shell.hpp"

namespace poppack::test {

/// Runs programs on PoCL, over the shim. `cold COMMAND` gives it an empty cache of PoCL's own,
/// `bare` is the probe so, and `cached` is the probe so through the layer.
class Layered : public Shell {
 protected:
  void SetUp() override { writeKernel("N"); }

  /// Writes fill.cl, whose kernel stores `value`.
  void writeKernel(const std::string& value, const std::string& preamble = "") const {
    writeFile(dir / "fill.cl",
              preamble + "\nkernel void fill(global int* out) { out[get_global_id(0)] = " + value +
                  "; }\n");
  }

  Outcome play(const std::string& command) const { return run(prelude() + command); }

  /// What a command prints, which must succeed.
  std::string printed(const std::string& command) const {
    const Outcome outcome = play(command);
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    EXPECT_THAT(outcome.err, Not(HasSubstr("poppack"))) << command;
    return outcome.out;
  }

  /// How many times the driver has been given source or IL to compile, since the last call.
  std::size_t compiles() const { return std::stoul(output(kCountCompiles)); }

  std::int64_t counted(const std::string& what) const {
    const Attribute stats = fromJson(printed("popcache stats --json"));
    return std::stoll(stats.as<Attributes>().at(what).toString());
  }

 private:
  static constexpr const char* kCountCompiles =
      "touch shim.log; grep -c compile shim.log || true; rm shim.log";

  static std::string prelude() {
    return "PATH='" POPPACK_PROBE_DIR
           "':$PATH\n"
           "export OPENCL_LAYERS='" POPPACK_SHIM
           "'\n"
           "export SHIM_LOG=$PWD/shim.log POPPACK_CACHE_DIR=$PWD/cache XDG_CACHE_HOME=$PWD/xdg\n"
           "top=$PWD\n"
           "cold() { POCL_CACHE_DIR=$(mktemp -d -p \"$top\") \"$@\"; }\n"
           "bare() { cold opencl_probe \"$@\"; }\n"
           "cached() { cold popcache run -- opencl_probe \"$@\"; }\n";
  }
};

}  // namespace poppack::test
