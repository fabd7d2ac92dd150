#include "opencl/library/on_device.hpp"

namespace poppack::test {
namespace {

using Upload = OnDevice;

std::string fileWith(const std::vector<std::string>& payloads, const WriterOptions& options = {}) {
  return fileOf(
      [&](Writer& out) {
        for (std::size_t i = 0; i < payloads.size(); ++i) {
          const auto size = static_cast<std::uint64_t>(payloads[i].size());
          out.addTensor(std::to_string(i), {ElementType::U8, {size}}, payloads[i]);
        }
      },
      options);
}

TEST_F(Upload, PlacesSectionsOfAnySizeInOneBuffer) {
  // More than the staging memory holds at once.
  const std::vector<std::string> payloads{"abc", "", noise(17 * kMiB + 5), "d", prose(19 * kMiB)};
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    const Reader reader(memory(fileWith(payloads, {.compression = compression})));
    const auto buffer = newBuffer(40 * kMiB);
    std::vector<opencl::Upload> uploads;
    std::string expected;
    for (std::size_t i = 0; i < payloads.size(); ++i) {
      uploads.push_back({reader.tensor(std::to_string(i)), buffer.get(), expected.size()});
      expected += payloads[i];
    }
    opencl::upload(queues[1], uploads);
    EXPECT_TRUE(sameBytes(download(buffer.get(), expected.size(), 1), expected));
  }
}

TEST_F(Upload, MakesABufferThatTheCallerOwns) {
  const Reader reader(memory(fileWith({"weights", ""})));
  cl_mem buffer = opencl::upload(queues[0], reader.tensor("0"));
  EXPECT_EQ(download(buffer, 7), "weights");
  EXPECT_EQ(clReleaseMemObject(buffer), CL_SUCCESS);
  EXPECT_EQ(clReleaseMemObject(opencl::upload(queues[0], reader.tensor("1"))), CL_SUCCESS);
}

TEST_F(Upload, DamagedBytesNeverReachTheDevice) {
  const std::string zeros(1000, '\0');
  std::string file = fileWith({zeros, std::string(1000, 'w')});
  file.at(file.find("wwww") + 500) = 'x';
  const Reader reader(memory(file));
  const auto buffer = newBuffer(zeros.size());
  opencl::upload(queues[0], std::array{opencl::Upload{reader.tensor("0"), buffer.get()}});
  const std::array damaged{opencl::Upload{reader.tensor("1"), buffer.get()}};
  EXPECT_ERROR(opencl::upload(queues[0], damaged), Corrupt, "checksum");
  EXPECT_EQ(download(buffer.get(), zeros.size()), zeros);
}

TEST_F(Upload, RefusesABufferThatIsTooSmall) {
  const Reader reader(memory(fileWith({"12345678"})));
  const auto buffer = newBuffer(10);
  const std::array uploads{opencl::Upload{reader.tensor("0"), buffer.get(), 3}};
  EXPECT_ERROR(opencl::upload(queues[0], uploads), Mismatch, "8 bytes", "at 3", "of 10");
}

}  // namespace
}  // namespace poppack::test
