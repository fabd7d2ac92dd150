#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace poppack::test {

/// Edits a file of one segment and makes its checksums right again, to give the files that a newer
/// or a faulty writer would. Follows spec/format.md, and shares nothing with the library.
class Forgery {
 public:
  explicit Forgery(std::string file);

  // Where things are in the file.
  std::size_t section(std::size_t number) const { return sections_.at(number).start; }
  std::size_t firstFrame(std::size_t number) const { return sections_.at(number).frames.at(0); }
  std::size_t endRecord(std::size_t number) const { return sections_.at(number).end; }
  std::size_t indexRecord() const { return indexRecord_; }
  std::size_t footer() const { return bytes_.size() - 128; }
  std::size_t entry(std::size_t number) const { return indexVector(0) + 56 * number; }
  std::size_t chunk(std::size_t number) const { return indexVector(1) + 32 * number; }
  std::size_t key(std::size_t number) const { return indexVector(2) + 12 * number; }

  template <typename T>
  T get(std::size_t offset) const {
    T value;
    std::memcpy(&value, &bytes_.at(offset), sizeof value);
    return value;
  }

  template <typename T>
  Forgery& set(std::size_t offset, T value) {
    std::memcpy(&bytes_.at(offset), &value, sizeof value);
    return *this;
  }

  /// Replaces each `from` with `to`, which is as long.
  Forgery& replace(std::string_view from, std::string_view to);
  /// In the descriptor, the index and the footer.
  Forgery& setKind(std::size_t number, std::uint16_t kind);

  std::string sealed();

 private:
  struct Section {
    std::size_t start = 0;
    std::vector<std::size_t> frames;
    std::size_t end = 0;
  };

  std::size_t tableField(std::size_t buffer, std::size_t field) const;
  std::size_t indexVector(std::size_t field) const;
  void sealRecord(std::size_t offset, std::size_t size);

  std::string bytes_;
  std::vector<Section> sections_;
  std::size_t indexRecord_ = 0;
  std::size_t index_ = 0;
};

}  // namespace poppack::test
