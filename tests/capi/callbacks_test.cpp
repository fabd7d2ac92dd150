#include <thread>

#include "fixture.hpp"

namespace poppack::test {
namespace {

TEST_F(CApi, WritesAndReadsThroughCallbacksAndPassesOnTheirErrors) {
  std::string written;
  output = {sizeof output, nullptr,
            [](void* user, const void* data, size_t size) -> poppack_error* {
              static_cast<std::string*>(user)->append(static_cast<const char*>(data), size);
              return nullptr;
            },
            &written};
  ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
  ASSERT_OK(poppack_writer_add(writer, &opaque, payload.data(), payload.size(), nullptr, nullptr));
  ASSERT_OK(poppack_writer_close(writer, nullptr));
  ASSERT_TRUE(sameBytes(written, file));

  input = {sizeof input,
           nullptr,
           nullptr,
           file.size(),
           [](void* user, uint64_t offset, void* out, size_t size) -> poppack_error* {
             const std::size_t got =
                 static_cast<std::string*>(user)->copy(static_cast<char*>(out), size, offset);
             return got == size ? nullptr : poppack_error_new(POPPACK_ERROR_IO, "gone\n");
           },
           nullptr,
           &file};
  open();
  std::string part(9, '\0');
  const poppack_request request{section, 2 * kMiB - 4, part.data(), part.size()};
  ASSERT_OK(poppack_reader_read(reader, &request, 1, nullptr));
  EXPECT_EQ(part, payload.substr(2 * kMiB - 4, 9));
  file.resize(5 * kMiB);
  EXPECT_REFUSED(load(), "^io: <callback>: opaque \"a\": gone.x0a");
  EXPECT_EQ(view.data, nullptr);
}

TEST_F(CApi, CallHasItsOwnThreadsProgressAndStop) {
  struct Runtime {
    std::vector<std::thread> threads;
    std::pair<std::uint64_t, std::uint64_t> progress;
    bool stops = false;
  } runtime;
  const poppack_call call{
      sizeof call, &runtime,
      [](void* user) -> int32_t { return static_cast<Runtime*>(user)->stops ? 1 : 0; },
      [](void* user, uint64_t done, uint64_t total) {
        static_cast<Runtime*>(user)->progress = {done, total};
      },
      [](void* user, void (*run)(void*), void* task) {
        static_cast<Runtime*>(user)->threads.emplace_back(run, task);
      }};
  writeFile(toPath(path), file);
  auto options = POPPACK_INIT(poppack_read_options);
  options.threads = 3;
  open(&options);
  EXPECT_EQ(outcome(load(POPPACK_LOAD_COPY, &call)), "ok");
  EXPECT_EQ(runtime.progress, std::pair(payload.size(), payload.size()));
  EXPECT_EQ(runtime.threads.size(), 2);
  poppack_view_release(&view);
  runtime.stops = true;
  EXPECT_REFUSED(load(POPPACK_LOAD_COPY, &call), "^cancelled");
  for (std::thread& thread : runtime.threads) thread.join();
}

TEST_F(CApi, CancelledProbeDoesNotBlameTheFile) {
  writeFile(toPath(path), file);
  auto call = POPPACK_INIT(poppack_call);
  call.should_stop = [](void*) -> int32_t { return 1; };
  EXPECT_REFUSED(poppack_probe(&input, nullptr, &call, nullptr, nullptr), "^cancelled");
  ASSERT_OK(poppack_probe(&input, nullptr, nullptr, nullptr, nullptr));

  // The stop comes while it waits for a read, which then gives up.
  bool stops = false;
  call.should_stop = [](void* user) -> int32_t { return *static_cast<bool*>(user) ? 1 : 0; };
  call.user = input.user = &stops;
  input.location = nullptr;
  input.size = file.size();
  input.read = [](void* user, uint64_t, void*, size_t) {
    *static_cast<bool*>(user) = true;
    return poppack_error_new(POPPACK_ERROR_CANCELLED, "given up");
  };
  EXPECT_REFUSED(poppack_probe(&input, nullptr, &call, nullptr, nullptr), "^cancelled");
}

}  // namespace
}  // namespace poppack::test
