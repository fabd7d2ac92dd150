#include "poppack/reader.hpp"

#include <algorithm>
#include <numeric>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "container/read/loader.hpp"
#include "container/read/trusted_files.hpp"
#include "io/input.hpp"
#include "os/environment.hpp"

namespace poppack {
namespace {

using namespace detail;

bool environmentAsksForPreload() { return os::firstVariable({"POPPACK_PRELOAD"}) == "1"; }

std::shared_ptr<const Catalog> open(std::span<const Input> inputs, const ReaderOptions& options) {
  if (inputs.empty()) fail(ErrorCode::InvalidArgument, "a Reader needs at least one input");
  Catalog catalog{std::make_shared<const ReaderOptions>(options), {}};
  for (const Input& input : inputs) {
    const auto* path = pathOf(input);
    if (path != nullptr && (options.preload || environmentAsksForPreload())) preload(*path);
    const Segments more = openSegments(input, catalog.options, catalog.segments.size());
    if (options.trustedKeys) {
      addIfTrusted(more, catalog);
    } else {
      catalog.segments.insert(catalog.segments.end(), more.begin(), more.end());
    }
  }
  return std::make_shared<const Catalog>(std::move(catalog));
}

bool contains(const Catalog& catalog, Kind kind) noexcept {
  return std::ranges::any_of(catalog.segments, [&](const auto& segment) {
    return (segment->footer.kinds & kindBit(kind)) != 0;
  });
}

}  // namespace

Reader::Reader(const Input& input, const ReaderOptions& options)
    : catalog_(open({&input, 1}, options)) {}

Reader::Reader(const std::vector<Input>& inputs, const ReaderOptions& options)
    : catalog_(open(inputs, options)) {}

Reader::Reader(std::initializer_list<Input> inputs, const ReaderOptions& options)
    : catalog_(open(inputs, options)) {}

bool Reader::containsExecutable() const noexcept { return contains(*catalog_, Kind::Executable); }
bool Reader::containsMetadata() const noexcept { return contains(*catalog_, Kind::Metadata); }
bool Reader::containsOpaque() const noexcept { return contains(*catalog_, Kind::Opaque); }
bool Reader::containsTensor() const noexcept { return contains(*catalog_, Kind::Tensor); }
bool Reader::containsFeed() const noexcept { return contains(*catalog_, Kind::Feed); }

Hash Reader::readExecutableHash(std::string_view program) const {
  return catalog_->hashOf(program);
}

std::vector<SegmentInfo> Reader::segments() const {
  std::vector<SegmentInfo> infos;
  for (const auto& segment : catalog_->segments) {
    infos.push_back(
        describeSegment(segment->source->name(), segment->start, segment->footer, segment->index));
  }
  return infos;
}

Attributes Reader::attributes() const { return catalog_->attributes(); }

std::vector<Section> Reader::sections(std::optional<Kind> kind) const {
  return catalog_->list(kind);
}

std::vector<Section> Reader::select(Kind kind, const Scope& scope) const {
  return catalog_->select(kind, scope);
}

std::optional<Section> Reader::find(Kind kind, std::string_view name, const Scope& scope) const {
  return catalog_->find(kind, name, scope);
}

Section Reader::get(Kind kind, std::string_view name, const Scope& scope) const {
  return catalog_->get(kind, name, scope);
}

Section Reader::executable(std::string_view name, const std::optional<Target>& device) const {
  const std::string program =
      name.empty() ? catalog_->onlyProgramWith(Kind::Executable) : std::string(name);
  return get(Kind::Executable, program, {program, device});
}

Section Reader::opaque(std::string_view name, const Scope& scope) const {
  return get(Kind::Opaque, name, scope);
}

Section Reader::tensor(std::string_view name, const Scope& scope) const {
  return get(Kind::Tensor, name, scope);
}

std::vector<Buffer> Reader::load(std::span<const Section> sections) const {
  // Memory is laid out in file order too, so that each thread fills pages of its own.
  std::vector<std::size_t> order(sections.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(sections, comesBefore)) {
    std::ranges::sort(order, [&](auto a, auto b) { return comesBefore(sections[a], sections[b]); });
  }
  std::vector<std::uint64_t> sizes;
  sizes.reserve(order.size());
  for (const std::size_t i : order) sizes.push_back(sections[i].size());
  std::vector<Buffer> inFileOrder =
      withContext([&] { return catalog_->name(); }, [&] { return allocateMany(sizes); });

  std::vector<Buffer> buffers(sections.size());
  std::vector<LoadRequest> requests;
  requests.reserve(order.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    buffers[order[rank]] = std::move(inFileOrder[rank]);
    requests.push_back({sections[order[rank]], buffers[order[rank]]});
  }
  readInto(requests);
  return buffers;
}

void Reader::readInto(std::span<const LoadRequest> requests) const {
  for (const LoadRequest& request : requests) {
    if (catalog_->options->trustedKeys && !Access::segment(request.section)->authenticate) {
      failAt(request.section, ErrorCode::Untrusted, "it is from a Reader without trustedKeys");
    }
  }
  loadInto(requests, *catalog_->options);
}

}  // namespace poppack
