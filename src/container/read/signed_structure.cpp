// What the structure hash of spec/signatures.md is a hash of.

#include <algorithm>

#include "container/read/catalog.hpp"
#include "format/descriptor_codec.hpp"
#include "os/process/process.hpp"
#include "support/attribute_encoder.hpp"
#include "support/parallel.hpp"
#include "support/signing.hpp"

namespace poppack::detail {
namespace {

using EncodeBatch = std::function<void(AttributeEncoder&)>;

constexpr std::size_t kItemsPerBatch = 128;
// The hash is one chain, so other threads only prepare its input.
constexpr unsigned kMostEncodingThreads = 3;
constexpr std::size_t kFewestSectionsForThreads = 1024;

void planSegmentItem(const Segment& segment, std::vector<EncodeBatch>& batches) {
  const IndexTables& tables = segment.index.tables();
  batches.emplace_back([&](AttributeEncoder& out) {
    out.beginList(3);
    out.addMap(segment.index.attributes());
    out.beginMap(tables.programs.size());
  });
  for (auto end = tables.programs.begin(); end != tables.programs.end();) {
    const auto begin = end;
    std::ranges::advance(end, kItemsPerBatch, tables.programs.end());
    batches.emplace_back([begin, end](AttributeEncoder& out) {
      for (auto program = begin; program != end; ++program)
        out.key(program->first).addHex(program->second);
    });
  }
  batches.emplace_back([&](AttributeEncoder& out) { out.add(tables.entries.size()); });
}

void planSectionItems(std::span<const Section> sections, std::vector<EncodeBatch>& batches) {
  while (!sections.empty()) {
    const auto batch = takeFront(sections, std::min(sections.size(), kItemsPerBatch));
    batches.emplace_back([batch](AttributeEncoder& out) {
      for (const Section& section : batch) {
        out.beginList(4);
        addCanonicalDescriptor(out, section);
        out.add(section.size());
        out.addHex(section.digest());
        section.layout() == Layout::Alias ? addCanonicalDescriptor(out, *section.original())
                                          : out.add({});
      }
    });
  }
}

}  // namespace

bool isInSignatureSegment(const Section& section) noexcept {
  return Access::segment(section)->holdsSignatures();
}

void encodeSignedStructure(const Reader& file, std::span<const Section> sections,
                           const std::function<void(Bytes)>& take) {
  const Catalog& catalog = Access::catalog(file);
  const unsigned threads =
      sections.size() < kFewestSectionsForThreads
          ? 1
          : std::min(os::resolveThreads(catalog.options->threads), kMostEncodingThreads);
  std::vector<EncodeBatch> batches;
  for (const auto& segment : catalog.segments) {
    const auto own = takeFront(sections, segment->index.tables().entries.size());
    if (segment->holdsSignatures()) continue;
    planSegmentItem(*segment, batches);
    planSectionItems(own, batches);
  }
  std::vector<AttributeEncoder> window(std::size_t{4} * threads);
  const auto encode = [&](std::size_t batch, unsigned /*worker*/) {
    // On this thread's stack, since neighbours in `window` share a line of the CPU's cache.
    AttributeEncoder out = std::move(window[batch % window.size()]);
    out.clear();
    batches[batch](out);
    window[batch % window.size()] = std::move(out);
  };
  const auto pass = [&](std::size_t batch, std::size_t /*end*/) {
    take(window[batch % window.size()].bytes());
  };
  orderedPipeline(batches.size(), threads, window.size(), encode, pass);
}

}  // namespace poppack::detail
