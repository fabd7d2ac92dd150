#include <sstream>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

TEST(Alias, SharesThePayloadOfItsOriginal) {
  const std::string payload = prose(2 * kMiB);
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    const auto fill = [&](Writer& out) {
      const SectionId embedding = out.addTensor({.name = "embedding", .replicaGroups = 2},
                                                {ElementType::U8, {1024, 1024}}, payload);
      const SectionId head = out.addAlias({.name = "head"}, embedding);
      out.addAlias({.name = "flat"}, head, TensorInfo{ElementType::U16, {kMiB}});
    };
    const auto source = std::make_shared<CountingSource>(memory(fileOf(fill, {compression})));
    const Reader reader(source);
    EXPECT_LT(source->size(), 3 * kMiB);
    EXPECT_EQ(reader.tensor("head").descriptor().replicaGroups, 2U);
    EXPECT_EQ(reader.tensor("flat").tensorInfo().toString(), "u16[1048576]");
    EXPECT_EQ(reader.tensor("flat").original(), reader.tensor("embedding"));
    EXPECT_EQ(reader.tensor("flat").storedSize(), 0U);
    source->reset();
    for (const Buffer& loaded : reader.load(reader.sections()))
      EXPECT_TRUE(sameBytes(loaded, payload));
    EXPECT_EQ(source->bytes, reader.tensor("embedding").storedSize());

    StreamReader forward(source);
    forward.next();
    const StreamedSection head = forward.next().value();
    EXPECT_EQ(head.original.value().name(), "embedding");
    EXPECT_EQ(head.size, payload.size());
    EXPECT_ERROR(forward.load(), Unsupported, "\"head\"",
                 "came earlier, with tensor \"embedding\"");
    EXPECT_TRUE(forward.next());
  }
}

TEST(Alias, RefusedOneChangesNothing) {
  std::ostringstream elsewhere;
  const SectionId foreign = Writer(elsewhere).addOpaque({.name = "x"}, ""sv);
  const Reader reader(memory(fileOf([&](Writer& out) {
    const SectionId w = out.addTensor("w", {ElementType::U8, {2}}, "12"sv);
    SectionWriter open = out.beginOpaque({.name = "open"});
    open.write("first "sv);
    EXPECT_ERROR(out.addAlias({.name = "w"}, w), Conflict, "already has");
    EXPECT_ERROR(out.addAlias({.name = "v"}, w, TensorInfo{.shape = {3}}), Mismatch, "u8[3]");
    EXPECT_ERROR(out.addAlias({.name = "v"}, foreign), InvalidArgument, "not from this writer");
    open.stream() << "second";
    open.close();
    out.addAlias({.name = "v"}, w);
  })));
  EXPECT_EQ(text(reader.opaque("open").load()), "first second");
  EXPECT_EQ(text(reader.tensor("v").view()), "12");
}

}  // namespace
}  // namespace poppack::test
