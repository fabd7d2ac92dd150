#pragma once

#include <cstddef>
#include <functional>
#include <mutex>

#include "support/export.hpp"

// Threads live for one call. With no pool there is nothing to shut down or to break at a fork.
// Each loop throws at its next task once the caller has asked to stop.
namespace poppack::detail {

/// For a mutex whose holder may be slow. Throws if the caller asks to stop meanwhile.
std::unique_lock<std::timed_mutex> lockHeedingStop(std::timed_mutex& mutex);

/// `worker` is below the thread count, and no two running tasks have the same. The caller is 0.
using Task = std::function<void(std::size_t index, unsigned worker)>;

/// Runs `task` for each index below `count`, starting them in order. After a failure it starts no
/// more, and rethrows that of the lowest index, so errors do not depend on timing.
POPPACK_SUPPORT void parallelFor(std::size_t count, unsigned threads, const Task& task);

/// Like parallelFor(), for a task in three parts that one worker runs. `inTurn` runs for one index
/// at a time, in order.
void parallelForInTurns(std::size_t count, unsigned threads, const Task& before, const Task& inTurn,
                        const Task& after);

/// Takes the indexes from `begin` to before `end`.
using Consumer = std::function<void(std::size_t begin, std::size_t end)>;

/// Runs `produce` for each index in parallel, and then `consume` for it, in order, on the calling
/// thread. At most `window` indexes are between the two, so index % window can name a buffer.
/// Up to `longestRun` that are ready are consumed together.
POPPACK_SUPPORT void orderedPipeline(std::size_t count, unsigned threads, std::size_t window,
                                     const Task& produce, const Consumer& consume,
                                     std::size_t longestRun = 1);

}  // namespace poppack::detail
