#include "support/support.hpp"

namespace poppack::test {
namespace {

const TensorInfo kFloatPair{ElementType::F32, {2}};
using Floats = std::vector<float>;

Reader weights() {
  return Reader(memory(fileOf([](Writer& out) {
    out.addAlias({.name = "tied"}, out.addTensor("a", kFloatPair, Floats{1, 2}));
    out.addTensor({.name = "grouped", .replicaGroups = 2}, kFloatPair, Floats{3, 4, 5, 6});
    out.addTensor("b", kFloatPair, Floats{7, 8});
    out.addOpaque({.name = "blob"}, "12345678"sv);
  })));
}

TEST(TensorData, CopyViewAndAdoptedVectorDifferInWhoseMemoryTheyUse) {
  Floats values{1, 2};
  const void* address = values.data();
  const TensorData copy = TensorData::copyOf(kFloatPair, values);
  TensorData view = TensorData::viewOf(kFloatPair, values);
  view.reset(Floats{3, 4});
  EXPECT_THAT(values, ElementsAre(3, 4));
  EXPECT_TRUE(sameBytes(copy, Floats{1, 2}));
  EXPECT_TRUE(view.isView());

  const TensorData adopted = TensorData::adopt(kFloatPair, std::move(values));
  EXPECT_EQ(adopted.data(), address);
  EXPECT_FALSE(adopted.isView());
  EXPECT_TRUE(sameBytes(adopted, Floats{3, 4}));
}

TEST(TensorData, SizeIsCheckedWithReplicaGroupsCounted) {
  Floats four{1, 2, 3, 4};
  EXPECT_ERROR(TensorData::copyOf(kFloatPair, four), Mismatch, "16 bytes", "f32[2] takes 8");
  EXPECT_ERROR(TensorData::viewOf(kFloatPair, four, 0), InvalidArgument, "0 replica groups");
  EXPECT_ERROR(TensorData::adopt(kFloatPair, std::move(four), 3), Mismatch, "3 replica groups");
  TensorData data = TensorData::copyOf(kFloatPair, four, 2);  // NOLINT(bugprone-use-after-move)
  EXPECT_ERROR(data.reset(Floats{9, 9}), Mismatch, "in 2 replica groups takes 16");
  EXPECT_TRUE(sameBytes(data, Floats{1, 2, 3, 4}));
}

TEST(TensorData, OnlyAnOwnerCanChangeItsSize) {
  Floats values{1, 2};
  TensorData owner = TensorData::copyOf(kFloatPair, values);
  owner.resize(kFloatPair, 2);
  EXPECT_TRUE(sameBytes(owner, Floats{1, 2, 0, 0}));
  owner.resize({ElementType::F32, {}});
  EXPECT_TRUE(sameBytes(owner, Floats{1}));

  TensorData view = TensorData::viewOf(kFloatPair, values);
  EXPECT_ERROR(view.resize(kFloatPair, 2), InvalidState, "a view");
  EXPECT_ERROR(view = TensorData::copyOf(kFloatPair, values), InvalidState, "a view");
  owner = TensorData::copyOf(kFloatPair, values);
  EXPECT_TRUE(sameBytes(owner, values));
  EXPECT_EQ(view.replicaGroups(), 1U);
  view.resize({ElementType::U8, {8}});
  EXPECT_EQ(view.data(), static_cast<void*>(values.data()));
}

TEST(TensorData, ComesFromASectionAndGoesToAWriter) {
  const Reader in = weights();
  const TensorData data = TensorData::load(in.tensor("grouped"));
  const Reader again(memory(fileOf([&](Writer& out) {
    out.addTensor({.name = "grouped", .replicaGroups = data.replicaGroups()}, data.info(), data);
  })));
  EXPECT_EQ(again.tensor("grouped").digest(), in.tensor("grouped").digest());

  Floats values(2);
  TensorData view = TensorData::viewOf(kFloatPair, values);
  view.reset(in.tensor("b"));
  EXPECT_ERROR(view.reset(in.tensor("grouped")), Mismatch, "\"grouped\"", "2 replica groups");
  EXPECT_ERROR(view.reset(in.opaque("blob")), Mismatch, "not a tensor");
  EXPECT_THAT(values, ElementsAre(7, 8));
}

TEST(WeightMap, LoadsStraightIntoTheCallersMemory) {
  Floats a(2);
  Floats grouped(4);
  WeightMap map;
  map.add("grouped", kFloatPair, grouped);
  map.add("a", kFloatPair, a);
  map.add("tied", kFloatPair, a);
  map.load(weights());
  EXPECT_THAT(a, ElementsAre(1, 2));
  EXPECT_THAT(grouped, ElementsAre(3, 4, 5, 6));
}

TEST(WeightMap, RefusesMistakesBeforeItWritesAnything) {
  Floats a(2);
  Floats other(2);
  const auto loadWith = [&](const std::string& name, const TensorInfo& info, Floats& memory) {
    WeightMap map;
    map.add("a", kFloatPair, a);
    map.add(name, info, memory);
    map.load(weights());
  };
  EXPECT_ERROR(loadWith("a", kFloatPair, other), Conflict, "already has \"a\"");
  EXPECT_ERROR(loadWith("unknown", kFloatPair, other), NotFound, "tensor \"unknown\"");
  EXPECT_ERROR(loadWith("b", {ElementType::I32, {2}}, other), Mismatch, "\"b\"", "i32[2]");
  EXPECT_ERROR(loadWith("grouped", kFloatPair, other), Mismatch, "\"grouped\"",
               "destination has 8");
  EXPECT_ERROR(loadWith("b", kFloatPair, a), InvalidArgument, "overlaps");
  EXPECT_THAT(a, ElementsAre(0, 0));
}

TEST(Callbacks, SaveAndRestoreNeedMemoryForOneTensorAtATime) {
  const std::vector<Descriptor> tensors{{.name = "1"}, {.name = "2"}, {.name = "3"}};
  std::string staging(1000, '\0');
  std::string calls;
  const auto supply = [&](const Descriptor& tensor) {
    calls += "+" + tensor.name;
    staging.assign(staging.size(), tensor.name[0]);
    return SuppliedTensor{{.shape = {staging.size()}}, staging};
  };
  const auto release = [&](const Descriptor& tensor) {
    calls += "-" + tensor.name;
    staging.assign(staging.size(), '!');
  };
  const Reader in(memory(fileOf([&](Writer& out) { saveTensors(out, tensors, supply, release); },
                                {.compression = Compression::Zstd, .threads = 2})));
  EXPECT_EQ(calls, "+1-1+2-2+3-3");

  std::string restored;
  restoreTensors(
      in.sections(), [&](const Section&) { return MutableBytes(staging); },
      [&](const Section&) { restored += staging.back(); });
  EXPECT_EQ(restored, "123");
}

TEST(Callbacks, SuppliedTemporaryIsKeptAlive) {
  const auto supply = [](const Descriptor&) { return SuppliedTensor{kFloatPair, Floats{1, 2}}; };
  const Reader in(
      memory(fileOf([&](Writer& out) { saveTensors(out, std::vector<Descriptor>(1), supply); })));
  EXPECT_TRUE(sameBytes(in.tensor("").load(), Floats{1, 2}));
}

TEST(Callbacks, DamagedTensorIsNeverReportedComplete) {
  std::string file = fileOf([](Writer& out) { out.addTensor("w", {.shape = {5}}, "bytes"sv); });
  file[file.find("bytes")] = 'B';
  std::string staging(5, '\0');
  const auto receive = [&](const Section&) { return MutableBytes(staging); };
  const auto complete = [](const Section&) { ADD_FAILURE(); };
  EXPECT_ERROR(restoreTensors(Reader(memory(file)).sections(), receive, complete), Corrupt,
               "\"w\"");
  EXPECT_ERROR(restoreTensors(weights().sections(), receive, complete), Mismatch, "\"a\"");
}

}  // namespace
}  // namespace poppack::test
