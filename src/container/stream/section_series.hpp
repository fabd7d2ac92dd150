#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/stream_reader.hpp"

namespace poppack::detail {

class PrecheckedSource;

/// Where a StreamReader gets its sections and their checked bytes. For one thread at a time.
class SectionSeries {
 public:
  virtual ~SectionSeries() = default;

  /// As StreamReader::next().
  virtual std::optional<StreamedSection> next() = 0;
  /// More of the current payload, which lasts until the next call. Empty at its end.
  virtual MutableBytes nextBatch() = 0;
  /// Whether the last batch ended its payload.
  virtual bool hasEnded() const = 0;
  /// The file and the current section, to put before a cause.
  virtual std::string context() const = 0;
  virtual const std::vector<SegmentInfo>& segments() const = 0;
};

/// Follows the records, and holds each index against them. `prechecked` may be null.
std::unique_ptr<SectionSeries> walkForward(const Input& input, const ReaderOptions& options,
                                           const PrecheckedSource* prechecked);

/// Follows the indexes, since only those are signed. `options` has trusted keys.
std::unique_ptr<SectionSeries> followSignedIndexes(const Input& input,
                                                   const ReaderOptions& options);

}  // namespace poppack::detail
