#include "os/programs/shared_library.hpp"

#include "support/support.hpp"

namespace poppack::test {
namespace {

// Cache keys hold it, so it must be all of the note's content and nothing more.
TEST(SharedLibrary, BuildIdIsTheContentOfItsNote) {
  const os::SharedLibrary library("libm.so.6");
  const std::string id = library.buildId();
  ASSERT_THAT(id, testing::Not(testing::IsEmpty()));
  const std::string note = static_cast<char>(id.size()) + std::string("\0\0\0\3\0\0\0GNU\0"sv) + id;
  EXPECT_NE(readFile(library.path()).find(note), std::string::npos);
}

}  // namespace
}  // namespace poppack::test
