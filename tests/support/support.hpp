#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "poppack/poppack.hpp"
#include "support/path_text.hpp"
#include "support/system.hpp"

namespace poppack::test {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline constexpr std::size_t kMiB = 1 << 20;

/// Bytes that do not compress, the same for the same seed.
std::string noise(std::size_t size, std::uint64_t seed = 1);
/// Bytes that compress well, and differ from chunk to chunk.
std::string prose(std::size_t size);
/// Floats of `width` bytes with few exponents, both signs and random mantissas.
std::string weights(std::size_t size, std::size_t width);

std::string text(Bytes bytes);
/// Says where they first differ, without printing megabytes.
testing::AssertionResult sameBytes(Bytes actual, Bytes expected);

/// The file that `fill` writes.
std::string fileOf(const std::function<void(Writer&)>& fill, const WriterOptions& options = {});
/// A Source that owns a copy of `bytes`.
std::shared_ptr<Source> memory(std::string bytes);

std::string readFile(const fs::path& path);
void writeFile(const fs::path& path, std::string_view bytes);

std::vector<std::string> namesOf(const std::vector<Section>& sections);

/// Whether `work` throws an Error with this code, whose message has all of `parts`.
testing::AssertionResult fails(const std::function<void()>& work, ErrorCode code,
                               std::initializer_list<std::string_view> parts);

#define EXPECT_ERROR(statement, code, ...) \
  EXPECT_TRUE(::poppack::test::fails([&] { statement; }, ::poppack::ErrorCode::code, {__VA_ARGS__}))

/// Runs `work`, and calls `listener` at each report of progress, with the bytes done.
void withProgress(const std::function<void(std::uint64_t done)>& listener,
                  const std::function<void()>& work);

/// A new folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  /// Sorted.
  std::vector<std::string> list() const;

 private:
  fs::path path_;
};

/// Collects the library's warnings while it lives.
class CapturedLog {
 public:
  CapturedLog();
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog();

  const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
};

}  // namespace poppack::test
