// A server can answer within every timeout, give nothing, and still hold up each compile.

#include "remote/budgeted_store.hpp"

#include <mutex>

#include "remote/common/failure.hpp"

namespace poppack::remote::detail {
namespace {

class BudgetedStore final : public cache::Store {
 public:
  BudgetedStore(std::shared_ptr<cache::Store> store, std::chrono::milliseconds timeout)
      : store_(std::move(store)), timeout_(timeout), budget_(timeout) {}

  std::string name() const override { return store_->name(); }
  void put(const Hash& id, Bytes file) override { store_->put(id, file); }

  std::optional<View> get(const Hash& id) override {
    const Clock::time_point start = Clock::now();
    std::optional<View> file = store_->get(id);
    // Never waits, as a fork may have left it locked. A reply that goes uncounted does no harm.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return file;
    if (file) {
      budget_.addHit();
    } else if (!budget_.addMiss(start, Clock::now())) {
      throw ioError(fmt::format("its slow misses add up to more than the timeout of {} s",
                                std::chrono::duration<double>(timeout_).count()),
                    ETIMEDOUT);
    }
    return file;
  }

 private:
  std::shared_ptr<cache::Store> store_;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  MissBudget budget_;
};

}  // namespace

std::shared_ptr<cache::Store> withMissBudget(std::shared_ptr<cache::Store> store,
                                             std::chrono::milliseconds timeout) {
  return std::make_shared<BudgetedStore>(std::move(store), timeout);
}

}  // namespace poppack::remote::detail
