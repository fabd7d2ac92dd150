#include "popinspect/inventory.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/text.hpp"

namespace poppack::tools {
namespace {

bool isNative(const Target& target) { return Target{{{"api", "native"}}}.fits(target); }

// A device that names only a GPU has any CPU.
bool mayRun(const Targets& device, const code::Description& code) {
  if (code.format != "elf") {
    return imagesLoadedBy(code::Description{.images = {{code.format, code.target}}}, device)[0];
  }
  if (isNative(code.target) && !namesCpu(device)) return true;
  return std::ranges::any_of(device,
                             [&](const Target& one) { return archOf(one) == archOf(code.target); });
}

// Hands out `total` in proportion to parts of `whole`. With the rest, the shares add up exactly,
// even if the parts overlap.
class Shares {
 public:
  Shares(std::uint64_t total, std::uint64_t whole) : total_(total), whole_(whole) {}

  std::uint64_t take(std::uint64_t part) {
    taken_ += std::min(part, whole_ - taken_);
    if (taken_ == 0) return 0;
    const long double fraction =
        static_cast<long double>(taken_) / static_cast<long double>(whole_);
    const auto upTo =
        static_cast<std::uint64_t>(std::round(fraction * static_cast<long double>(total_)));
    return upTo - std::exchange(given_, upTo);
  }

  Sizes rest() const { return {total_ - given_, whole_ - taken_}; }

 private:
  std::uint64_t total_;
  std::uint64_t whole_;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
};

// Turns a description into pieces.
class PieceMaker {
 public:
  explicit PieceMaker(const std::vector<Targets>& devices) : devices_(devices) {}

  std::vector<Piece> piecesOf(code::Description& code, std::uint64_t stored, Loaders loaders) {
    const bool isContainer = code.format == "fatbin" || code.format == "offload-bundle";
    if (isContainer) {
      addContainer(code, "", stored, loaders);
    } else if (code.format == "unknown") {
      pieces_.push_back({Role::Other, "other files", {stored, code.size}, loaders});
    } else {
      for (std::size_t i = 0; i < devices_.size(); ++i) {
        loaders[i] = loaders[i] && mayRun(devices_[i], code);
      }
      addImage(code, "", stored, loaders);
    }
    return std::move(pieces_);
  }

 private:
  void addImage(code::Description& image, const std::string& section, std::uint64_t stored,
                const Loaders& loaders) {
    if (image.format == "elf") return addHostCode(image, stored, loaders);
    const std::string arch = archOf(image.target);
    Piece piece{Role::DeviceCode,
                arch.empty() ? image.format : arch,
                {stored, image.size},
                loaders,
                section,
                image.format};
    Shares shares(stored, image.size);
    piece.kernels.reserve(image.kernels.size());
    for (code::Kernel& kernel : std::exchange(image.kernels, {})) {
      const std::uint64_t share = shares.take(kernel.size);
      piece.kernels.push_back({std::move(kernel), share});
    }
    pieces_.push_back(std::move(piece));
  }

  void addHostCode(code::Description& host, std::uint64_t stored, const Loaders& loaders) {
    const std::string arch = archOf(host.target);
    Shares shares(stored, host.size);
    for (code::Description& container : host.images) {
      addContainer(container, container.name, shares.take(container.size), loaders);
    }
    for (const auto& [name, size] : host.sections) {
      pieces_.push_back({Role::HostCode, arch, {shares.take(size), size}, loaders, name});
    }
    pieces_.push_back({Role::HostCode, arch, shares.rest(), loaders, kOverhead});
  }

  void addContainer(code::Description& container, const std::string& section, std::uint64_t stored,
                    const Loaders& loaders) {
    std::vector<std::vector<bool>> chosen;
    chosen.reserve(devices_.size());
    for (const Targets& device : devices_) chosen.push_back(imagesLoadedBy(container, device));
    Shares shares(stored, container.size);
    for (std::size_t place = 0; place < container.images.size(); ++place) {
      Loaders ofImage = loaders;
      for (std::size_t i = 0; i < chosen.size(); ++i) ofImage[i] = loaders[i] && chosen[i][place];
      code::Description& image = container.images[place];
      addImage(image, section, shares.take(image.storedSize), ofImage);
    }
    pieces_.push_back({Role::Other, kOverhead, shares.rest(), loaders, section});
  }

  const std::vector<Targets>& devices_;
  std::vector<Piece> pieces_;
};

}  // namespace

bool Piece::isUnused() const { return !loaders.empty() && std::ranges::count(loaders, true) == 0; }

Sizes Member::sizes() const {
  Sizes total;
  for (const Piece& piece : pieces) total += piece.sizes;
  return total;
}

Inventory inventoryOf(const std::string& name, code::Description code, std::uint64_t stored,
                      const std::vector<Targets>& devices, const Loaders& loaders) {
  Inventory members;
  if (code.format != "archive") {
    members.push_back({name, code.format, PieceMaker(devices).piecesOf(code, stored, loaders)});
    return members;
  }
  Shares shares(stored, code.size);
  for (code::Description& object : code.images) {
    members.push_back({name + '(' + object.name + ')', object.format,
                       PieceMaker(devices).piecesOf(object, shares.take(object.size), loaders)});
  }
  members.push_back({name, code.format, {{Role::Other, kOverhead, shares.rest(), loaders}}});
  return members;
}

bool namesCpu(const Targets& device) { return std::ranges::any_of(device, isNative); }

}  // namespace poppack::tools
