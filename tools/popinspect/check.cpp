#include <fmt/core.h>

#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/probe.hpp"

namespace poppack::tools {

Exit check(const CheckArguments& arguments) {
  Expectations expected{.kinds = {Kind::Executable}, .program = arguments.program};
  if (arguments.hash) expected.hash = parseHash(*arguments.hash);
  if (arguments.target) expected.device = parseTarget(*arguments.target);
  // Like the probe itself, this never waits on a FIFO that it finds under a name.
  const ProbeResult result =
      probe(arguments.file == "-" ? seekableInput("-") : Input(arguments.file), expected);
  if (result.error) throw Error(*result.error);
  if (!result.hash) {
    throw Error(ErrorCode::Ambiguous,
                arguments.file + ": there are several program hashes; name one with --program");
  }
  fmt::print("{}\n", result.hash->toHex());
  return Exit::Fine;
}

}  // namespace poppack::tools
