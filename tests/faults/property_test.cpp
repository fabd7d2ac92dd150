// Random files, the same for the same seed.

#include <random>
#include <thread>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

struct PlannedSection {
  Descriptor descriptor;
  std::string payload;
  SectionOptions options;
};

using Plan = std::vector<PlannedSection>;

Attribute randomValue(std::mt19937_64& random, int depth) {
  switch (random() % (depth < 3 ? 8 : 6)) {
    case 0: return nullptr;
    case 1: return random() % 2 == 0;
    case 2: return static_cast<std::int64_t>(random());
    case 3: return random();
    case 4: return std::bit_cast<double>(random());
    case 5: return prose(random() % 20);
    case 6: return Attribute::List{randomValue(random, depth + 1), randomValue(random, depth + 1)};
    default: return Attributes{{prose(random() % 8), randomValue(random, depth + 1)}};
  }
}

Plan randomPlan(std::mt19937_64& random) {
  Plan plan(1 + random() % 8);
  for (int number = 0; PlannedSection & each : plan) {
    each.descriptor = {.name = std::to_string(number++),
                       .program = prose(random() % 3),
                       .attributes = {{"value", randomValue(random, 0)}}};
    const std::size_t nearAChunk = (1 + random() % 3) * kMiB - 1 + random() % 3;
    const std::size_t ceiling = 1U << random() % 14;
    const std::size_t size = random() % 8 == 0 ? nearAChunk : random() % ceiling;
    each.payload = random() % 2 == 0 ? prose(size) : noise(size, random());
    each.options.alignment = 64U << random() % 8;
    if (random() % 2 == 0) each.options.compression = Compression::Zstd;
    if (random() % 2 == 0) each.options.size = size;
  }
  return plan;
}

std::string writtenInRandomPieces(const Plan& plan, unsigned threads, std::mt19937_64& random) {
  return fileOf(
      [&](Writer& out) {
        for (const PlannedSection& each : plan) {
          SectionWriter section = out.beginOpaque(each.descriptor, each.options);
          for (std::string_view rest = each.payload; !rest.empty();) {
            const std::size_t piece = 1 + random() % rest.size();
            section.write(rest.substr(0, piece));
            rest.remove_prefix(piece);
          }
          section.close();
        }
      },
      {.threads = threads});
}

void expectToHold(const Reader& reader, const Plan& plan, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::vector<Section> sections = reader.sections();
  ASSERT_EQ(sections.size(), plan.size());
  const std::vector<Buffer> loaded = reader.load(sections);
  for (std::size_t i = 0; i < plan.size(); ++i) {
    const std::string& payload = plan[i].payload;
    EXPECT_TRUE(sections[i].descriptor() == plan[i].descriptor);
    EXPECT_TRUE(sameBytes(loaded[i], payload));
    EXPECT_TRUE(!sections[i].isContiguous() || sameBytes(sections[i].view(), payload));
    const std::size_t offset = random() % (payload.size() + 1);
    std::string part(random() % (payload.size() - offset + 1), '\0');
    sections[i].readInto(part, offset);
    EXPECT_TRUE(sameBytes(part, payload.substr(offset, part.size())));
  }
}

void expectForwardToHold(const std::string& file, const Plan& plan) {
  PipeStream pipe(file);
  StreamReader reader(pipe, {.threads = 3});
  for (const PlannedSection& each : plan) {
    EXPECT_TRUE(reader.next().value().info.descriptor() == each.descriptor);
    EXPECT_TRUE(sameBytes(reader.load(), each.payload));
  }
  EXPECT_FALSE(reader.next());
}

TEST(Properties, RandomFilesAreDeterministicAndReadBackEveryWay) {
  const TempDir dir;
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const Plan plan = randomPlan(random);
    const std::string file = writtenInRandomPieces(plan, 1, random);
    EXPECT_TRUE(sameBytes(writtenInRandomPieces(plan, 4, random), file));
    expectForwardToHold(file, plan);

    writeFile(dir / "a.pop", file);
    const Reader shared(dir / "a.pop", {.threads = 3});
    const std::jthread other([&] { expectToHold(shared, plan, seed); });
    repack(shared, dir / "b.pop",
           {.writer = {.compression = seed % 2 == 0 ? Compression::Zstd : Compression::None}});
    expectToHold(shared, plan, ~seed);
    expectToHold(Reader(dir / "b.pop"), plan, seed);
  }
}

}  // namespace
}  // namespace poppack::test
