#pragma once

#include <atomic>
#include <vector>

#include "cache/common/warnings.hpp"
#include "poppack/cache.hpp"

namespace poppack::cache::detail {

/// A cache's stores and then its remote, less those that have failed. Safe to share among threads;
/// `warnings` must outlive it.
class StoreSet {
 public:
  StoreSet(const CacheOptions& options, Warnings& warnings);

  /// What `use` throws is one warning, and the end of that store.
  void forEach(const std::function<void(Store&)>& use);
  /// A store that refuses it is given no more, and is still read.
  void put(const Hash& id, Bytes file);

 private:
  void tryAt(std::size_t i, const std::function<void(Store&)>& use);

  Warnings& warnings_;
  std::vector<std::shared_ptr<Store>> stores_;
  std::vector<std::atomic<bool>> failed_;
  std::vector<std::atomic<bool>> refused_;
};

}  // namespace poppack::cache::detail
