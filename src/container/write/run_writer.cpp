#include "container/write/run_writer.hpp"

#include <algorithm>

#include "support/fail.hpp"
#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kRunSize = BufferedSink::kRunSize;

// Gives the position of the step's chunk.
std::uint64_t passOver(const WriteStep& step, LayoutForecast& layout) {
  if (step.start) layout.beginSection(step.start->record, step.start->info);
  const std::uint64_t position = step.chunkSize == 0 ? 0 : layout.addChunk(step.chunkSize);
  if (step.ends) layout.endSection();
  return position;
}

}  // namespace

bool RunWriter::tryWrite(std::span<const WriteStep> steps, const Fetch& fetch, Progress* progress) {
  if (!out_.canReserve() || std::ranges::any_of(steps, &WriteStep::compress)) return false;
  std::size_t size = 0;
  std::size_t sections = 0;
  for (const WriteStep& step : steps) {
    size += step.chunkSize;
    sections += step.start ? 1 : 0;
  }
  // Of one short payload, the writes start sooner if each chunk is passed on once it is hashed.
  if (size < (sections > 1 ? kRunSize : 4 * kRunSize)) return false;
  const std::vector<Task> tasks = plan(steps);
  if (!out_.reserveUpTo(tasks.back().end)) return false;

  parallelForInTurns(
      tasks.size(), static_cast<unsigned>(workers_.size()),
      [&](std::size_t i, unsigned worker) { copyAndHash(tasks[i], fetch, progress, worker); },
      [&](std::size_t i, unsigned worker) { addRecords(tasks[i], workers_[worker]); },
      [&](std::size_t /*i*/, unsigned worker) { out_.writeRun(workers_[worker].run); });
  if (progress != nullptr) progress->report();
  return true;
}

std::vector<RunWriter::Task> RunWriter::plan(std::span<const WriteStep> steps) const {
  std::vector<Task> tasks;
  for (LayoutForecast layout = encoder_.forecast(); !steps.empty();) {
    const LayoutForecast before = layout;
    const std::uint64_t boundary = alignUp(layout.position() + 1, kRunSize);
    std::size_t count = 0;
    while (count < steps.size() && layout.position() < boundary) passOver(steps[count++], layout);
    tasks.push_back({takeFront(steps, count), before, layout.position()});
  }
  return tasks;
}

void RunWriter::copyAndHash(const Task& task, const Fetch& fetch, Progress* progress,
                            unsigned number) {
  Worker& worker = workers_[number];
  const std::uint64_t start = alignDown(task.before.position(), kRunSize);
  worker.memory = worker.scratch.get(alignUp(task.end - start + 1, 2 * kRunSize));
  worker.chunks.clear();
  LayoutForecast layout = task.before;
  for (const WriteStep& step : task.steps) {
    const std::uint64_t position = passOver(step, layout);
    if (step.chunkSize == 0) continue;
    const MutableBytes copy = worker.memory.subspan(position - start, step.chunkSize);
    step.copyChunk(fetch, copy);
    worker.chunks.push_back(rawChunk(copy, options_.signingKey));
    if (progress != nullptr) progress->advance(copy.size());
  }
}

void RunWriter::addRecords(const Task& task, Worker& worker) {
  out_.beginRun(worker.memory);
  auto chunk = worker.chunks.begin();
  for (const WriteStep& step : task.steps) {
    if (step.start) encoder_.beginSection(step.start->record, step.start->info);
    if (step.chunkSize != 0) encoder_.addChunk(*chunk++);
    if (step.ends) encoder_.endSection();
  }
  // Otherwise records would lie over chunks that are already hashed.
  if (out_.position() != task.end) fail(ErrorCode::InvalidState, "a run is not as it was planned");
  worker.run = out_.endRun();
}

}  // namespace poppack::detail
