#include "support/support.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

namespace poppack::test {

std::string noise(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(size / 8 + 1);
  std::ranges::generate(words, random);
  return text(Bytes(words).first(size));
}

std::string prose(std::size_t size) {
  std::string result;
  while (result.size() < size) {
    result += "line " + std::to_string(result.size()) + std::string(200, '.') + '\n';
  }
  result.resize(size);
  return result;
}

std::string weights(std::size_t size, std::size_t width) {
  std::string bytes = noise(size);
  for (std::size_t at = width - 1; at < size; at += width) {
    bytes[at] = static_cast<char>((bytes[at] & 0x81) | 0x3C);
  }
  return bytes;
}

std::string text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

testing::AssertionResult sameBytes(Bytes actual, Bytes expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " bytes, not " << expected.size();
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "first differs at " << std::ranges::mismatch(actual, expected).in1 - actual.begin();
}

std::string fileOf(const std::function<void(Writer&)>& fill, const WriterOptions& options) {
  std::ostringstream out;
  Writer writer(out, options);
  fill(writer);
  writer.close();
  return std::move(out).str();
}

std::shared_ptr<Source> memory(std::string bytes) { return Source::fromMemory(std::move(bytes)); }

std::string readFile(const fs::path& path) {
  std::ostringstream out;
  out << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(out).str();
}

void writeFile(const fs::path& path, std::string_view bytes) {
  std::ofstream out(path, std::ios::binary);
  ASSERT_TRUE(out << bytes << std::flush) << path;
}

std::vector<std::string> namesOf(const std::vector<Section>& sections) {
  std::vector<std::string> names;
  names.reserve(sections.size());
  for (const Section& section : sections) names.emplace_back(section.name());
  return names;
}

testing::AssertionResult fails(const std::function<void()>& work, ErrorCode code,
                               std::initializer_list<std::string_view> parts) {
  try {
    work();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const auto present = [&](std::string_view part) { return message.find(part) < message.size(); };
    if (error.code() == code && std::ranges::all_of(parts, present)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "threw " << toString(error.code()) << ": " << message;
  }
  return testing::AssertionFailure() << "did not throw";
}

void withProgress(const std::function<void(std::uint64_t)>& listener,
                  const std::function<void()>& work) {
  const CallScope scope({.onProgress = [&](std::uint64_t done, std::uint64_t) { listener(done); }});
  work();
}

TempDir::TempDir() : path_(makeTemporaryFolder()) {}

TempDir::~TempDir() { removeFolder(path_); }

std::vector<std::string> TempDir::list() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_))
    names.push_back(toText(entry.path().filename()));
  std::ranges::sort(names);
  return names;
}

CapturedLog::CapturedLog() {
  setLogCallback([this](std::string_view message) { messages_.emplace_back(message); });
}

CapturedLog::~CapturedLog() { setLogCallback({}); }

}  // namespace poppack::test
