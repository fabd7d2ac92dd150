#pragma once

#include <deque>

#include "capi/descriptors.hpp"
#include "os/process/fork_safe.hpp"

// What the handles of the C API point to. A listing is made only if it is asked for.
namespace poppack::capi {

using AddedKinds = std::map<SectionId, Kind>;

struct ShownSegment {
  SegmentInfo info;
  std::string attributes{};
  std::vector<poppack_program> programs{};  ///< They point into `info`.
};

/// A Reader, shared by its handle and those of its sections.
struct OpenReader {
  explicit OpenReader(Reader opened)
      : reader(std::move(opened)),
        signedBy(reader.signedBy().empty() ? "" : reader.signedBy().front()) {}

  const std::vector<Section>& sections() const;
  const std::deque<ShownSegment>& segments() const;
  /// The place in sections() of one that an alias is tied to.
  std::size_t indexOfOriginal(const Section& original) const;

  const Reader reader;
  const std::string signedBy;

 private:
  using Originals = std::multimap<std::string_view, std::size_t>;

  os::Lazy<std::vector<Section>> sections_;
  os::Lazy<std::deque<ShownSegment>> segments_;
  os::Lazy<Originals> byName_;
};

}  // namespace poppack::capi

struct poppack_reader {
  explicit poppack_reader(poppack::Reader reader)
      : open(std::make_shared<const poppack::capi::OpenReader>(std::move(reader))) {}

  std::shared_ptr<const poppack::capi::OpenReader> open;
};

struct poppack_section {
  std::shared_ptr<const poppack::capi::OpenReader> open;
  poppack::Section section;
  poppack::os::Lazy<poppack::capi::ShownDescriptor> descriptor{};
};

struct poppack_writer {
  std::optional<poppack::Writer> owned;  ///< Empty if it is a cache entry's.
  poppack::Writer* borrowed = nullptr;
  /// To check the kind of an alias. Shared with the streams, which may outlive this.
  std::shared_ptr<poppack::capi::AddedKinds> kinds = std::make_shared<poppack::capi::AddedKinds>();

  poppack::Writer& get() { return owned ? *owned : *borrowed; }
};
