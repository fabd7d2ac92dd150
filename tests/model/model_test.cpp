#include "support/doubles.hpp"

namespace poppack::test {
namespace {

const TensorInfo kPair{ElementType::U8, {2}};

Metadata everything() {
  return {.anchors = {{"x", "h_x", kPair, Direction::Input, false, {1}},
                      {"w", "h_w_in", kPair, Direction::Input, true, {0}},
                      {"w", "h_w_out", kPair, Direction::Output, true, {2}},
                      {"batch", "h_b", kPair, Direction::Input, false, {1, 3}},
                      {"y", "h_y", {ElementType::F32, {}}, Direction::Output, false, {1}},
                      {"other", "", kPair, Direction::Unknown, false, {}}},
          .flow = {{0}, {3, 1}, {2}, {{0, "load"}, {1, "step"}}},
          .replicationFactor = 4,
          .deviceCount = 8,
          .processCount = 2,
          .training = true,
          .iterations = 1ULL << 40,
          .seedHandle = "seed",
          .engineOptions = {{"z", "1"}, {"a", "2"}, {"z", "3"}},
          .deviceOptions = {{"", ""}}};
}

Input file(const std::function<void(Writer&)>& fill) { return memory(fileOf(fill)); }

Input metadataFile(const Descriptor& descriptor = {.program = "net"}) {
  return file([&](Writer& out) { out.addMetadata(descriptor, everything()); });
}

Input codeFile(const Target& target = {}, std::optional<Hash> hash = 7) {
  return file([&](Writer& out) {
    out.addExecutable({.name = "net", .target = target, .hash = hash}, target.toString());
  });
}

Input tensorFile(const Descriptor& descriptor, const TensorInfo& info = kPair) {
  return file([&](Writer& out) {
    out.addTensor(descriptor, info, noise(info.byteSize() * descriptor.replicaGroups));
  });
}

std::vector<std::string> handlesOf(const std::vector<Anchor>& anchors) {
  std::vector<std::string> handles;
  handles.reserve(anchors.size());
  for (const Anchor& anchor : anchors) handles.push_back(anchor.handle);
  return handles;
}

TEST(Model, GathersOneProgramFromSeveralFilesInAnyOrder) {
  const Input data = file([](Writer& out) {
    out.addFeed({.name = "batch", .program = "net"}, kPair, "aabb"sv);
    out.addTensor("w", {.shape = {9}}, "shadowed!"sv);
    out.addTensor({.name = "w", .program = "net", .replicaGroups = 2}, kPair, "w1w2"sv);
    out.addTensor({.name = "x", .program = "another"}, {}, "x"sv);
    out.addOpaque({.name = "state"}, "shared"sv);
  });
  for (const Reader& reader :
       {Reader({data, metadataFile(), codeFile()}), Reader({codeFile(), metadataFile(), data})}) {
    const Model model(reader);
    EXPECT_EQ(model.name(), "net");
    EXPECT_EQ(model.hash(), Hash(7));
    EXPECT_TRUE(model.metadata() == everything());
    EXPECT_EQ(text(model.executable().load()), "any");
    EXPECT_EQ(text(model.opaque("state").load()), "shared");
    EXPECT_EQ(text(model.tensor("w").load()), "w1w2");
    EXPECT_EQ(model.feed("batch").size(), 2U);
    EXPECT_THAT(namesOf(model.tensors()), ElementsAre("w"));
    EXPECT_THAT(namesOf(model.feeds()), ElementsAre("batch"));
    EXPECT_THAT(namesOf(model.opaques()), ElementsAre("state"));
    EXPECT_THAT(handlesOf(model.userInputs()), ElementsAre("h_x"));
    EXPECT_THAT(handlesOf(model.fileInputs()), ElementsAre("h_w_in", "h_b"));
    EXPECT_THAT(handlesOf(model.outputs()), ElementsAre("h_w_out", "h_y"));
  }
}

TEST(Model, MissingPartIsNamed) {
  EXPECT_ERROR(Model{Reader(codeFile())}, NotFound, "no metadata");
  EXPECT_ERROR(Model{Reader(metadataFile())}, NotFound, "no executable \"net\"");
  EXPECT_ERROR(Model(Reader(metadataFile()), {.program = "nett"}), NotFound, "\"nett\"", "\"net\"");

  const Model partial(Reader(metadataFile({.program = "net", .hash = 3})),
                      {.requireExecutable = false});
  EXPECT_EQ(partial.hash(), Hash(3));
  EXPECT_ERROR(partial.executable(), NotFound, "executable");
  EXPECT_ERROR(partial.opaque("state"), NotFound, "opaque \"state\" of program \"net\"");
}

TEST(Model, AmbiguousPartIsNamed) {
  const auto with = [](const Input& more) { Model(Reader({codeFile(), metadataFile(), more})); };
  EXPECT_ERROR(with(metadataFile({.program = "second"})), Ambiguous, "\"net\"; \"second\"");
  EXPECT_ERROR(with(metadataFile({.name = "again", .program = "net"})), Ambiguous, "\"again\"");
  EXPECT_ERROR(with(codeFile({.features = {"fp8"}})), Ambiguous, "name a device");
  EXPECT_ERROR(with(file([](Writer& out) {
                 out.addTensor("x", kPair, "12"sv);
                 out.addFeed({.name = "x"}, kPair, "12"sv);
               })),
               Ambiguous, "feed \"x\"", "tensor \"x\"");
}

TEST(Model, DisagreementWithAnAnchorIsNamed) {
  const auto with = [](const Input& more) { Model(Reader({codeFile(), metadataFile(), more})); };
  EXPECT_ERROR(with(tensorFile({.name = "w"}, {ElementType::I8, {2}})), Mismatch,
               "tensor \"w\": it is i8[2], but its anchor is u8[2]");
  EXPECT_ERROR(with(tensorFile({.name = "w"}, {ElementType::U8, {1, 2}})), Mismatch, "u8[1, 2]");
  EXPECT_ERROR(with(tensorFile({.name = "w", .replicaGroups = 3})), Mismatch, "factor is 4");
  EXPECT_ERROR(with(tensorFile({.name = "x", .replicaGroups = 2})), Mismatch, "not per replica");
  EXPECT_ERROR(with(file([](Writer& out) { out.addFeed({.name = "batch"}, {}, "1"sv); })), Mismatch,
               "feed \"batch\"");
  EXPECT_NO_THROW(with(tensorFile({.name = "has no anchor"})));
}

TEST(Model, PartsOfDifferentBuildsAreRefused) {
  EXPECT_ERROR(Model(Reader({codeFile(), metadataFile({.program = "net", .hash = 8})})), Mismatch,
               "metadata of program \"net\"", "executable \"net\"");
  const Reader stale(
      {codeFile(), metadataFile(), tensorFile({.name = "w", .program = "net", .hash = 8})},
      {.onConflict = OnConflict::Last});
  EXPECT_ERROR(Model{stale}, Mismatch, "tensor \"w\"", "hash");
}

TEST(Model, PartBelongsToTheBuildThatItWasSavedWith) {
  const auto replaced = [](std::optional<Hash> before, std::optional<Hash> after) {
    const Input build = file([&](Writer& out) {
      out.addExecutable({.name = "net", .hash = before}, "old"sv);
      out.addMetadata({.program = "net"}, {});
    });
    return Model(Reader({build, codeFile({}, after)}, {.onConflict = OnConflict::Last}));
  };
  EXPECT_ERROR(replaced(1, 2), Mismatch, "metadata", "executable");
  EXPECT_ERROR(replaced(1, {}), Mismatch, "metadata", "executable");
  EXPECT_EQ(text(replaced(1, 1).executable().load()), "any");
  EXPECT_EQ(text(replaced({}, {}).executable().load()), "any");
}

TEST(Model, CheckpointThatWouldUntieWeightsIsRefused) {
  const Input tied =
      file([](Writer& out) { out.addAlias({.name = "head"}, out.addTensor("w", kPair, "12"sv)); });
  const Reader reader({codeFile(), metadataFile(), tied, tensorFile({.name = "w"})},
                      {.onConflict = OnConflict::Last});
  EXPECT_ERROR(Model{reader}, Conflict, "tensor \"head\"", "tensor \"w\"");
}

TEST(Model, DeviceChoosesAmongVariantsOfEveryKind) {
  const Target a{{{"arch", "a"}}};
  const Target b{{{"arch", "b"}}};
  const Reader reader(
      {codeFile(a, {}), codeFile(b, {}), metadataFile(), tensorFile({.name = "w", .target = b})});
  EXPECT_EQ(text(Model(reader, {.targets = {b}}).executable().load()), "arch=b");
  EXPECT_EQ(Model(reader, {.targets = {b}}).fileInputs().size(), 1U);
  EXPECT_EQ(Model(reader, {.targets = {a}}).fileInputs().size(), 0U);
  EXPECT_ERROR(Model(reader, {.targets = {Target{{{"arch", "c"}}}}}), NotFound, "fits arch=c",
               "arch=a");
}

TEST(Model, HundredThousandAnchorsAreOrdinary) {
  Metadata metadata;
  for (int i = 0; i < 100'000; ++i) {
    metadata.anchors.push_back({.name = std::to_string(i), .direction = Direction::Input});
  }
  const Model model(Reader(file([&](Writer& out) {
                      out.addMetadata({.program = "net"}, metadata);
                      for (int i = 0; i < 100'000; i += 10)
                        out.addTensor(std::to_string(i), {}, "v"sv);
                    })),
                    {.requireExecutable = false});
  EXPECT_EQ(model.fileInputs().size(), 10'000U);
  EXPECT_EQ(model.userInputs().size(), 90'000U);
}

TEST(Feed, ItemsWrittenAsTheyComeAreReadByIndexOrInOrder) {
  // An item's size does not divide a chunk's, so some straddle two.
  constexpr std::size_t kItemSize = 3000;
  const std::string items = prose(1000 * kItemSize);
  const auto itemAt = [&](std::size_t i) { return items.substr(i * kItemSize, kItemSize); };
  const auto source = std::make_shared<CountingSource>(memory(fileOf([&](Writer& out) {
    SectionWriter feed = out.beginFeed({.name = "in"}, {ElementType::U16, {kItemSize / 2}});
    for (std::size_t i = 0; i < 1000; ++i) feed.write(itemAt(i));
    feed.close();
  })));
  Feed feed(Reader(source).get(Kind::Feed, "in"));
  ASSERT_EQ(feed.size(), 1000U);
  source->reset();
  std::string item(kItemSize, '\0');
  std::size_t count = 0;
  while (feed.next(item)) ASSERT_EQ(item, itemAt(count++));
  EXPECT_EQ(count, 1000U);
  EXPECT_EQ(source->bytes, items.size());

  EXPECT_EQ(text(feed.item(349)), itemAt(349));
  EXPECT_EQ(feed.item(0).info(), feed.itemInfo());
  EXPECT_ERROR(feed.item(1000), InvalidArgument, "feed \"in\"", "no item 1000");
  EXPECT_ERROR(feed.readInto({item.data(), 5}, 0), Mismatch, "3000 bytes");
}

TEST(Feed, PartOfAnItemIsRefused) {
  EXPECT_ERROR(fileOf([](Writer& out) { out.beginFeed({}, kPair).write("123"sv); }), Mismatch,
               "whole number of u8[2] items");
  EXPECT_ERROR(fileOf([](Writer& out) { out.beginFeed({}, {.shape = {0}}); }), InvalidArgument,
               "empty");
  EXPECT_ERROR(Feed(Reader(tensorFile({})).tensor("")), Mismatch, "not a feed");
}

}  // namespace
}  // namespace poppack::test
