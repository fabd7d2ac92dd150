#include "fixture.hpp"

namespace poppack::test {
namespace {

TEST_F(CApi, ViewOutlivesItsHandlesAndThenReleasesTheInput) {
  int releases = 0;
  input = {sizeof input, nullptr, file.data(),
           file.size(),  nullptr, [](void* count) { ++*static_cast<int*>(count); },
           &releases};
  open();
  ASSERT_OK(load(POPPACK_LOAD_MAP));
  poppack_reader_free(std::exchange(reader, nullptr));
  poppack_section_free(std::exchange(section, nullptr));
  EXPECT_TRUE(sameBytes({view.data, view.size}, payload));
  EXPECT_EQ(releases, 0);
  poppack_view_release(&view);
  EXPECT_EQ(releases, 1);

  EXPECT_REFUSED(poppack_reader_open(&input, nullptr, nullptr, nullptr), "reader is NULL");
  input.size = 100;
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "^truncated");
  EXPECT_EQ(releases, 3);
}

TEST_F(CApi, ChangeToACopyOnWriteViewStaysInThatView) {
  writeFile(toPath(path), file);
  open();
  ASSERT_OK(load(POPPACK_LOAD_COPY_ON_WRITE));
  EXPECT_GT(mappingsOf(toPath(path)), 0U);
  poppack_view changed = std::exchange(view, {});
  static_cast<char*>(const_cast<void*>(changed.data))[7] ^= 1;
  ASSERT_OK(load(POPPACK_LOAD_COPY_ON_WRITE));
  EXPECT_TRUE(sameBytes({view.data, view.size}, payload));
  EXPECT_TRUE(sameBytes(readFile(toPath(path)), file));
  payload[7] ^= 1;
  EXPECT_TRUE(sameBytes({changed.data, changed.size}, payload));
  poppack_view_release(&changed);
  poppack_view_release(&view);
  EXPECT_REFUSED(load(3), "mode is 3");
}

TEST_F(CApi, ReadRefusesMemoryThatOverlapsUnlessItGetsTheSameBytes) {
  writeFile(toPath(path), file);
  open();
  std::string memory(12, '.');
  std::array<poppack_request, 2> requests{
      {{section, 0, memory.data(), 8}, {section, 100, memory.data() + 4, 8}}};
  EXPECT_REFUSED(poppack_reader_read(reader, requests.data(), 2, nullptr),
                 "^invalid_argument: .*overlap");
  EXPECT_EQ(memory, std::string(12, '.'));
  requests[1] = requests[0];
  ASSERT_OK(poppack_reader_read(reader, requests.data(), 2, nullptr));
  EXPECT_EQ(memory, payload.substr(0, 8) + "....");
}

}  // namespace
}  // namespace poppack::test
