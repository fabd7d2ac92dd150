
#include "support/support.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

class UpdateInPlace : public testing::Test {
 protected:
  using Tensors = std::map<std::string, std::string>;

  static std::string saved(const Tensors& tensors, const WriterOptions& options = {}) {
    const auto fill = [&](Writer& out) {
      for (const auto& [name, bytes] : tensors) {
        out.addTensor(name, {ElementType::F16, {bytes.size() / 2}}, bytes);
      }
    };
    return fileOf(fill, options);
  }

  static void update(const Reader& reader, Tensors& tensors) {
    std::vector<LoadRequest> requests;
    for (auto& [name, bytes] : tensors) requests.push_back({reader.tensor(name), bytes});
    reader.updateInPlace(requests);
  }

  void SetUp() override {
    after["large"][2 * kMiB + 5000] ^= 1;
    after["small"][3] ^= 1;
    after["replaced"] = noise(5000, 9);
    delta = saved(after, {.bases = {memory(saved(before))}});
  }

  const Tensors before{{"empty", ""},
                       {"large", noise(3 * kMiB)},
                       {"replaced", noise(5000, 2)},
                       {"same", noise(5000, 3)},
                       {"small", noise(5000, 4)}};
  Tensors after = before;
  Tensors held = before;
  std::string delta;
};

TEST_F(UpdateInPlace, NeedsNoBaseAndMayBeRepeated) {
  for (int times = 0; times < 2; ++times) {
    update(Reader(memory(delta)), held);
    EXPECT_TRUE(held == after);
  }
}

TEST_F(UpdateInPlace, WritesOnlyWhatChanged) {
  Buffer large(3 * kMiB);
  std::ranges::copy(Bytes(before.at("large")), large.data());
  makeReadOnly(large.data(), 2 * kMiB + 4096);
  makeReadOnly(large.data() + 2 * kMiB + 8192, kMiB - 8192);
  const Reader reader(memory(delta));
  reader.updateInPlace(std::vector<LoadRequest>{{reader.tensor("large"), large}});
  EXPECT_TRUE(sameBytes(large, after["large"]));
}

TEST_F(UpdateInPlace, ChangesNothingUnlessEverythingFits) {
  held["small"][4000] ^= 1;
  const Tensors drifted = held;
  const std::string needed = Reader(memory(saved(before))).tensor("small").digest().toHex();
  EXPECT_ERROR(update(Reader(memory(delta)), held), MissingBase, "\"small\"", needed);
  EXPECT_TRUE(held == drifted);

  held = before;
  std::string damaged = delta;
  damaged[damaged.find(after["replaced"]) + 9] ^= 1;
  EXPECT_ERROR(update(Reader(memory(damaged)), held), Corrupt, "\"replaced\"");
  const Trust refusing = [](const Reader&) {
    return [](std::size_t section, std::uint64_t, Bytes) {
      if (section == 3) throw Error(ErrorCode::Untrusted, "not signed");
    };
  };
  EXPECT_ERROR(update(Reader(memory(delta), {.trustedKeys = refusing}), held), Untrusted, "same");
  EXPECT_TRUE(held == before);
  held["same"].pop_back();
  EXPECT_ERROR(update(Reader(memory(delta)), held), Mismatch, "all its 5000 bytes");
}

TEST_F(UpdateInPlace, TakesTensorsThatHaveBecomeEqual) {
  Tensors old{{"online", noise(5000)}, {"target", noise(5000)}};
  old["target"][10] ^= 1;
  std::string synced = old["online"];
  synced[99] ^= 1;
  const Tensors next{{"online", synced}, {"target", synced}};
  const Reader reader(memory(deltaOf(memory(saved(next)), {memory(saved(old))})));
  for (const auto& [name, bytes] : old) {
    Tensors one{{name, bytes}};
    update(reader, one);
    EXPECT_TRUE(sameBytes(one[name], synced));
  }

  const auto tie = [&](Writer& out) {
    out.addAlias({.name = "online"}, out.addTensor("target", {ElementType::F16, {2500}}, synced));
  };
  const Reader tied(memory(fileOf(tie, {.bases = {memory(saved(old))}})));
  for (int times = 0; times < 2; ++times) {
    update(tied, old);
    EXPECT_TRUE(old == next);
  }
}

TEST(UpdateOfAMix, IsFinishedByAnotherCall) {
  const std::string old = noise(3 * kMiB);
  std::string next = old;
  for (std::size_t at = 0; at < next.size(); at += kMiB / 2) next[at] ^= 1;
  const auto fileWith = [](const std::string& bytes) {
    return memory(fileOf([&](Writer& out) {
      out.addTensor("w", {ElementType::U8, {bytes.size()}}, bytes);
    }));
  };
  const Reader reader(memory(deltaOf(fileWith(next), {fileWith(old)})));
  std::string held = next.substr(0, kMiB) + old.substr(kMiB);
  reader.updateInPlace(std::vector<LoadRequest>{{reader.tensor("w"), held}});
  EXPECT_TRUE(sameBytes(held, next));
}

TEST_F(UpdateInPlace, RefusesCodeThatHasMoved) {
  const std::string old = noise(5000);
  const auto fileWith = [](const std::string& code) {
    return memory(fileOf([&](Writer& out) { out.addExecutable({.name = "net"}, code); }));
  };
  const Reader reader(memory(deltaOf(fileWith(old.substr(9) + old.substr(0, 9)), {fileWith(old)})));
  std::string code = old;
  EXPECT_ERROR(reader.updateInPlace(std::vector<LoadRequest>{{reader.executable(), code}}),
               Unsupported, "in place");
  EXPECT_EQ(code, old);
}

}  // namespace
}  // namespace poppack::test
