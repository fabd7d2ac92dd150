#include "support/support.hpp"

namespace poppack::test {
namespace {

class Overlap : public testing::Test {
 protected:
  const Reader reader{memory(fileOf([](Writer& out) {
    out.addAlias({.name = "tied"}, out.addOpaque({.name = "a"}, "aaaa"sv));
    out.addOpaque({.name = "b"}, "bbbb"sv);
  }))};
  const Section a = reader.opaque("a");
  const Section b = reader.opaque("b");
  std::string room = "........";
  const MutableBytes all{room};
};

TEST_F(Overlap, IsRefusedBeforeAnyByteIsWritten) {
  for (const std::size_t shift : {0, 1, 3}) {
    const std::vector<LoadRequest> requests{{b, all.subspan(shift, 4)}, {a, all.first(4)}};
    EXPECT_ERROR(reader.readInto(requests), InvalidArgument, "overlaps", "\"a\"", "\"b\"");
    EXPECT_ERROR(reader.updateInPlace(requests), InvalidArgument, "overlaps");
  }
  EXPECT_ERROR(reader.readInto({{a, all.first(2)}, {a, all.first(2), 1}}), InvalidArgument,
               "overlaps");
  EXPECT_EQ(room, "........");
}

TEST_F(Overlap, IsNotThatOfTiedWeightsOrNeighbours) {
  reader.readInto({{b, all.last(4)},
                   {a, all.first(4)},
                   {reader.opaque("tied"), all.first(4)},
                   {b, all.first(0)}});
  EXPECT_EQ(room, "aaaabbbb");
}

}  // namespace
}  // namespace poppack::test
