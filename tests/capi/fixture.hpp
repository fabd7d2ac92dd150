#pragma once

#include "poppack/poppack.h"
#include "support/support.hpp"

// These tests are for what the conformance suite does not reach.
namespace poppack::test {

// "ok", or the code and the message.
inline std::string outcome(poppack_error* error) {
  if (error == nullptr) return "ok";
  const std::string said =
      std::string(toString(static_cast<ErrorCode>(poppack_error_code(error)))) + ": " +
      poppack_error_message(error);
  poppack_error_free(error);
  return said;
}

#define ASSERT_OK(call) ASSERT_EQ(outcome(call), "ok")
#define EXPECT_REFUSED(call, words) EXPECT_THAT(outcome(call), testing::ContainsRegex(words))

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    input.location = output.location = path.c_str();
    opaque.kind = POPPACK_KIND_OPAQUE;
    opaque.name = POPPACK_TEXT("a");
  }
  void TearDown() override {
    poppack_view_release(&view);
    poppack_writer_free(writer);
    poppack_reader_free(reader);
    poppack_section_free(section);
  }

  void open(const poppack_read_options* options = nullptr, std::uint32_t kind = POPPACK_KIND_OPAQUE,
            const std::string& name = "a") {
    ASSERT_OK(poppack_reader_open(&input, options, nullptr, &reader));
    ASSERT_OK(poppack_reader_find(reader, kind, {name.data(), name.size()}, nullptr, &section));
  }
  poppack_error* load(std::uint32_t mode = POPPACK_LOAD_COPY, const poppack_call* call = nullptr) {
    return poppack_reader_load(reader, &section, 1, mode, call, &view);
  }

  const TempDir dir;
  const std::string path = toText(dir / "a.pop");
  std::string payload = noise(5 * kMiB);
  std::string file = fileOf([this](Writer& out) { out.addOpaque({.name = "a"}, payload); });
  poppack_input input = POPPACK_INIT(poppack_input);
  poppack_output output = POPPACK_INIT(poppack_output);
  poppack_descriptor opaque = POPPACK_INIT(poppack_descriptor);
  poppack_reader* reader = nullptr;
  poppack_section* section = nullptr;
  poppack_writer* writer = nullptr;
  poppack_view view{};
};

}  // namespace poppack::test
