#include "poppack/sign.hpp"

#include <algorithm>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "verbs.hpp"

namespace poppack::tools {

Exit generateKey(const std::string& file) {
  if (file == "-") throw UsageError("keygen needs a file");
  const sign::PrivateKey key = sign::PrivateKey::generate(localPath(file));
  print("private key: {}\npublic key:  {}\nid:          {}\n", quotedIfUnsafe(file),
        quotedIfUnsafe(file + ".pub"), key.id());
  return Exit::Fine;
}

Exit signFiles(const SignArguments& arguments) {
  if (std::ranges::count(arguments.files, "-") != 0)
    throw UsageError("sign needs a file, not a pipe");
  const sign::PrivateKey key = sign::PrivateKey::fromFile(inputPath(arguments.key));
  Exit status = Exit::Fine;
  for (const std::string& file : arguments.files) {
    status = std::max(status, reportingErrors([&] {
                        ProgressBar progress("signing");
                        key.sign(localPath(file), {.threads = arguments.threads,
                                                   .onProgress = progress.callback(),
                                                   .bases = baseInputs(arguments.bases)});
                        return Exit::Fine;
                      }));
  }
  return status;
}

}  // namespace poppack::tools
