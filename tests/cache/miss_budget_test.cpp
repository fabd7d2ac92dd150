#include "cache/tiers/miss_budget.hpp"

#include <gtest/gtest.h>

namespace poppack::test {
namespace {

using namespace std::chrono_literals;
using cache::detail::MissBudget;

class SlowMisses : public testing::Test {
 protected:
  // How many misses of that length, one after another, stay within the budget; at most `count`.
  int miss(int count, std::chrono::milliseconds length) {
    for (int done = 0; done < count; ++done) {
      now += length;
      if (!budget.addMiss(now - length, now)) return done;
    }
    return count;
  }

  MissBudget budget{5s};
  MissBudget::Clock::time_point now;
};

TEST_F(SlowMisses, SpendTheBudgetByWhatTheyTakeBeyondATenthOfIt) {
  EXPECT_EQ(miss(1000, 500ms), 1000);
  EXPECT_EQ(miss(1000, 4900ms), 1);
  EXPECT_EQ(miss(1000, 1500ms), 5);
}

TEST_F(SlowMisses, AreMadeUpForByAHitOrByQuickOnes) {
  EXPECT_EQ(miss(1, 4s), 1);
  budget.addHit();
  EXPECT_EQ(miss(1, 4s), 1);
  EXPECT_EQ(miss(100, 1ms), 100);
  EXPECT_EQ(miss(1000, 4s), 1);
}

TEST_F(SlowMisses, CountOnceOnThreadsThatWaitTogether) {
  for (int thread = 0; thread < 16; ++thread) EXPECT_TRUE(budget.addMiss(now, now + 4s));
  now += 4s;
  EXPECT_EQ(miss(1000, 1s), 3);
}

}  // namespace
}  // namespace poppack::test
