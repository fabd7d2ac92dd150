#include "poppack/rewrite.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/access.hpp"
#include "container/builds.hpp"
#include "container/catalog.hpp"
#include "container/section_copier.hpp"
#include "format/descriptor_codec.hpp"

namespace poppack {
namespace {

using namespace detail;

std::vector<Section> kept(const Catalog& catalog, const RewriteOptions& options) {
  requireVerification(*catalog.options);
  std::vector<Section> sections = catalog.list(std::nullopt);
  if (options.keep) std::erase_if(sections, std::not_fn(options.keep));
  return sections;
}

}  // namespace

void repack(const Reader& in, const Output& out, const RewriteOptions& options) {
  const Catalog& catalog = Access::catalog(in);
  std::vector<SegmentPlan> plans;
  for (const auto& segment : catalog.segments) {
    plans.push_back({segment->index.attributes(), segment->footer.appended != 0});
  }
  for (const Section& section : kept(catalog, options)) {
    plans[section.segment()].sections.push_back(section);
  }
  writeCopies(std::move(plans), out, options);
}

void merge(const Reader& in, const Output& out, const RewriteOptions& options) {
  const Catalog& catalog = Access::catalog(in);
  // Each identity keeps the place where it first appears.
  std::unordered_map<std::string, std::size_t> places;
  std::vector<std::vector<Section>> rivals;
  for (const Section& section : kept(catalog, options)) {
    const auto [place, isNew] = places.emplace(identityOf(section), rivals.size());
    if (isNew) rivals.emplace_back();
    rivals[place->second].push_back(section);
  }
  std::vector<SegmentPlan> plans{{catalog.attributes()}};
  for (const auto& sections : rivals) plans[0].sections.push_back(catalog.settle(sections));
  const std::vector<Section>& winners = plans[0].sections;
  requireSameBuilds(winners, ErrorCode::Conflict);
  for (const Section& section : winners) {
    if (section.layout() != Layout::Alias) continue;
    const auto original = places.find(identityOf(*section.original()));
    if (original != places.end()) requireStillTied(section, winners[original->second]);
  }
  writeCopies(std::move(plans), out, options);
}

}  // namespace poppack
