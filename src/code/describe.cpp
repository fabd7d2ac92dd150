#include <algorithm>
#include <mutex>

#include "code/formats/formats.hpp"
#include "os/process/process.hpp"

namespace poppack::code {
namespace {

using detail::Region;

// Also gives a fatbin or a bundle the entry points of its images.
void nameEntryPoints(Description& code) {
  std::vector<std::string>& names = code.entryPoints;
  for (Kernel& kernel : std::exchange(code.kernels, {})) names.push_back(std::move(kernel.name));
  for (Description& image : code.images) {
    nameEntryPoints(image);
    names.insert(names.end(), image.entryPoints.begin(), image.entryPoints.end());
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

std::optional<Description> describeRegion(const Region& bytes, std::uint64_t storedSize) {
  detail::Job job{detail::Budget(storedSize)};
  std::optional<Description> code = describeCode(job.budget.metered(bytes), job);
  if (code) nameEntryPoints(*code);
  return code;
}

std::optional<Description> measureRegion(const Region& bytes, const MeasureOptions& options) {
  detail::Job job{detail::Budget(bytes.size()), detail::Depth::Kernels,
                  os::resolveThreads(options.threads), options.withDigests};
  const Region metered = job.budget.metered(bytes);
  std::optional<Description> archive = describeArchive(metered, job);
  return archive ? std::move(archive) : describeCode(metered, job);
}

// A stream keeps the chunk that it has checked, which suits many short reads.
Region payloadOf(const Section& section) {
  const auto fetch = [stream = std::shared_ptr(section.stream()),
                      mutex = std::make_shared<std::mutex>()](std::uint64_t offset,
                                                              MutableBytes out) {
    const std::lock_guard lock(*mutex);
    stream->clear();  // Another thread's failure must not hide this one's cause.
    stream->seekg(static_cast<std::streamoff>(offset));
    stream->read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size()));
  };
  return {section.size(), fetch};
}

}  // namespace

std::optional<Description> describe(const Source& source) {
  return describeRegion(detail::borrowed(source), source.size());
}

// A listing must stay quick even if a small file holds a vast payload.
std::optional<Description> describe(const Section& section) {
  Section owner = section;
  while (const std::optional<Section> original = owner.original()) owner = *original;
  return describeRegion(payloadOf(section), owner.storedSize());
}

std::optional<Description> measure(const Source& source, const MeasureOptions& options) {
  return measureRegion(detail::borrowed(source), options);
}

std::optional<Description> measure(const Section& section, const MeasureOptions& options) {
  return measureRegion(payloadOf(section), options);
}

}  // namespace poppack::code
