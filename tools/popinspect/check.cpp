#include "common/console.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/probe.hpp"

namespace poppack::tools {

Exit check(const InspectArguments& arguments) {
  const Scope scope = arguments.scope();
  const ReaderOptions reading = arguments.reading();
  Expectations expected{.kinds = {Kind::Executable},
                        .program = scope.program.value_or(""),
                        .onConflict = reading.onConflict,
                        .targets = scope.targets,
                        .trustedKeys = reading.trustedKeys,
                        .allowUnsigned = reading.allowUnsigned};
  if (arguments.hash) expected.hash = parseHash(*arguments.hash);
  // Like the probe itself, this never waits on a FIFO that it finds under a name.
  const bool inherited = arguments.file == "-" || arguments.file == "/dev/stdin" ||
                         arguments.file.starts_with("/dev/fd/");
  const ProbeResult result =
      probe(inherited ? seekableInput(arguments.file) : inputNamed(arguments.file), expected);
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
