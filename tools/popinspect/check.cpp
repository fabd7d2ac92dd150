#include "common/console.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/probe.hpp"
#include "poppack/remote.hpp"

namespace poppack::tools {

Exit check(const CheckArguments& arguments) {
  Expectations expected{.kinds = {Kind::Executable},
                        .program = arguments.program,
                        .onConflict = arguments.onConflict,
                        .trustedKeys = trustIn(arguments.keyFiles)};
  if (arguments.hash) expected.hash = parseHash(*arguments.hash);
  if (arguments.target) expected.targets = {parseTarget(*arguments.target)};
  if (arguments.device) expected.targets = parseDevice(*arguments.device);
  // Like the probe itself, this never waits on a FIFO that it finds under a name.
  const bool inherited = arguments.file == "-" || arguments.file == "/dev/stdin" ||
                         arguments.file.starts_with("/dev/fd/");
  const ProbeResult result =
      probe(inherited || remote::isUrl(arguments.file) ? seekableInput(arguments.file)
                                                       : Input(arguments.file),
            expected);
  if (result.error) throw Error(*result.error);
  if (!result.hash) {
    throw Error(
        ErrorCode::Ambiguous,
        shownName(arguments.file) + ": there are several program hashes; name one with --program");
  }
  print("{}\n", result.hash->toHex());
  return Exit::Fine;
}

}  // namespace poppack::tools
