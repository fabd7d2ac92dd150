// A server can answer within every timeout, give nothing, and still hold up each compile.

#include "remote/watched_store.hpp"

#include <atomic>
#include <mutex>

#include "remote/common/failure.hpp"
#include "remote/miss_budget.hpp"
#include "support/call_context.hpp"

namespace poppack::remote::detail {
namespace {

class WatchedStore final : public cache::Store {
 public:
  WatchedStore(std::shared_ptr<cache::Store> store, std::shared_ptr<cache::Store> impatient,
               std::chrono::milliseconds timeout)
      : store_(std::move(store)),
        impatient_(std::move(impatient)),
        timeout_(timeout),
        budget_(timeout) {}

  std::string name() const override { return store_->name(); }
  void put(const Hash& id, Bytes file) override { store_->put(id, file); }
  std::shared_ptr<void> tryLease(const Hash& id, std::chrono::milliseconds duration) override {
    return store_->tryLease(id, duration);
  }

  bool isReachable() override {
    // Connecting to a distant server may need more time than a miss is allowed.
    constexpr unsigned kTriesBetweenPatientOnes = 16;
    if (wasTooSlow_.exchange(false)) return false;
    try {
      (++failedTries_ % kTriesBetweenPatientOnes == 0 ? store_ : impatient_)->get(Hash());
    } catch (const Error&) {
      poppack::detail::rethrowIfStopped();
      return false;
    }
    failedTries_ = 0;
    return true;
  }

  std::optional<View> get(const Hash& id) override {
    const Clock::time_point start = Clock::now();
    std::optional<View> file = store_->get(id);
    // Never waits, as a fork may have left it locked. A reply that goes uncounted does no harm.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return file;
    if (file) {
      budget_.addHit();
    } else if (!budget_.addMiss(start, Clock::now())) {
      wasTooSlow_ = true;
      throw ioError(fmt::format("its slow misses add up to more than the timeout of {} s",
                                std::chrono::duration<double>(timeout_).count()),
                    ETIMEDOUT);
    }
    return file;
  }

 private:
  std::shared_ptr<cache::Store> store_;
  std::shared_ptr<cache::Store> impatient_;
  std::atomic<bool> wasTooSlow_ = false;
  std::atomic<unsigned> failedTries_ = 0;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  MissBudget budget_;
};

}  // namespace

std::shared_ptr<cache::Store> watchedStore(
    const std::function<std::shared_ptr<cache::Store>(const StoreSettings&)>& make,
    const StoreSettings& settings) {
  const auto forOneMiss = std::max(settings.timeout / 10, std::chrono::milliseconds(1));
  return std::make_shared<WatchedStore>(make(settings), make({settings.name, true, forOneMiss, 0}),
                                        settings.timeout);
}

}  // namespace poppack::remote::detail
