#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "io/buffer.hpp"
#include "poppack/hash.hpp"
#include "poppack/source.hpp"

namespace poppack::detail {

class Bases;

/// What one piece of work, such as a load or a copy, keeps of the chunks that other chunks are
/// stored against, so as not to read or decode them again. Safe to share among that work's threads.
/// It is never part of a Reader, which so holds no memory and no lock between calls.
class KeptChunks {
 public:
  /// A file, which is null if it cannot be read again, and an offset in it.
  using Place = std::pair<const Source*, std::uint64_t>;

  /// A delta's base that is itself a delta of code.
  struct WholeBase {
    std::atomic<std::uint64_t> loads = 0;  ///< How many chunks were decoded to get parts of it.
    std::timed_mutex mutex;                ///< For the next.
    View bytes;                            ///< All of it, once that has proved cheaper.
  };

  /// Suits work that goes through a file in order.
  static constexpr std::size_t kDefaultRoom = 64 * kMiB;

  explicit KeptChunks(std::size_t roomForDecoded = kDefaultRoom) : room_(roomForDecoded) {}

  bool keepsDecoded() const noexcept { return room_ != 0; }
  /// Of the chunk that is stored at `place`. Empty if they are not kept.
  View decodedAt(Place place);
  /// Those that were used longest ago make room.
  void keepDecoded(Place place, View bytes);

  /// Those that came first make room, but only once no chain can reach them.
  void keepStored(Place place, View bytes);
  void dropStored();
  /// Fills the requests whose bytes are kept, and gives the others in order of offset.
  std::vector<ReadRequest> fillStored(const Source* source, std::span<const ReadRequest> requests);
  /// Fills them all. After many such calls that went to a server, it fetches and keeps what lies
  /// around the requests too.
  void readParents(const Source* source, std::span<const ReadRequest> requests);

  /// All who ask for one base get the same object, for as long as any of them holds it, or no
  /// other is asked for.
  std::shared_ptr<WholeBase> wholeBase(const Bases& bases, const Hash& digest);

 private:
  using Decoded = std::list<std::pair<Place, View>>;
  struct Queue {
    std::list<Place> places;
    std::size_t size = 0;
  };

  bool fillOne(const Source* source, ReadRequest request) const;
  void fetchAround(const Source& source, std::span<const ReadRequest> requests);

  const std::size_t room_;
  std::mutex mutex_;
  Decoded decoded_;  // The one that was used last comes first.
  std::map<Place, Decoded::iterator> decodedByPlace_;
  std::size_t decodedSize_ = 0;
  std::map<Place, View> stored_;
  // What is fetched from a base must not push out what cannot be read again.
  Queue withFile_;
  Queue withoutFile_;
  std::atomic<std::size_t> fetches_ = 0;
  std::map<std::pair<const Bases*, Hash>, std::weak_ptr<WholeBase>> wholeBases_;
  std::shared_ptr<WholeBase> latestWholeBase_;
};

/// Makes sure of a Worker for each thread. They all share `kept`.
template <typename Worker>
void addWorkers(std::vector<Worker>& workers, std::size_t threads, KeptChunks& kept) {
  while (workers.size() < threads) workers.emplace_back(kept);
}

}  // namespace poppack::detail
