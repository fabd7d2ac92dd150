#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "os/process/process.hpp"

namespace poppack::remote::detail {

/// Idle connections, for any thread to take. It has no lock for a fork to leave held, and a forked
/// child neither uses nor closes those of its parent.
template <typename Connection>
class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    while (take()) {
    }
  }

  /// Null if there is none.
  std::unique_ptr<Connection> take() noexcept {
    for (auto& slot : slots_) {
      const std::unique_ptr<Idle> idle(slot.exchange(nullptr));
      if (idle && idle->process == os::processId())
        return std::unique_ptr<Connection>(idle->connection);
    }
    return nullptr;
  }

  void giveBack(std::unique_ptr<Connection> connection) {
    auto* idle = new Idle{connection.release(), os::processId()};
    for (auto& slot : slots_) {
      if (Idle* none = nullptr; slot.compare_exchange_strong(none, idle)) return;
    }
    delete idle->connection;
    delete idle;
  }

 private:
  struct Idle {
    Connection* connection;
    int process;
  };

  std::array<std::atomic<Idle*>, 32> slots_{};
};

}  // namespace poppack::remote::detail
