#include "os/machine/random.hpp"

#include <unistd.h>
#ifdef __APPLE__
#include <sys/random.h>
#endif

#include "support/fail.hpp"

namespace poppack::os {

std::uint64_t randomBits() {
  std::uint64_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) detail::failSystem("get random bytes");
  return bits;
}

}  // namespace poppack::os
