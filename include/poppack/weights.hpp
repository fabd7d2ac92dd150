#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "poppack/model.hpp"
#include "poppack/writer.hpp"

// Between files and a framework's own memory.
namespace poppack {

/// Says where each weight belongs, so that all can be loaded straight there in one parallel pass.
/// It owns none of that memory.
class POPPACK_API WeightMap {
 public:
  /// `memory` holds one array of `info` for each replica group. Throws Error(Conflict) if the map
  /// already has `name`.
  void add(std::string name, const TensorInfo& info, MutableBytes memory);

  /// Before it writes anything, throws Error(NotFound) for a name that the files do not have and
  /// Error(Mismatch) for another type, shape or size. Tensors that are not in the map are not read.
  /// Two names may share their memory only if their payloads are equal.
  void load(const Reader& reader, const Scope& scope = {}) const;
  void load(const Model& model) const;

 private:
  struct Place {
    TensorInfo info;
    MutableBytes memory;
  };
  std::map<std::string, Place> places_;
};

struct SuppliedTensor {
  /// `memory` must last until the tensor is complete.
  SuppliedTensor(TensorInfo tensorInfo, Bytes memory)
      : info(std::move(tensorInfo)), bytes(memory, nullptr) {}
  /// Takes over a temporary or moved vector, Buffer or TensorData.
  template <detail::TemporaryRange R>
  SuppliedTensor(TensorInfo tensorInfo, R&& values) : info(std::move(tensorInfo)) {
    const auto owner = std::make_shared<const R>(std::forward<R>(values));
    bytes = View(*owner, owner);
  }

  TensorInfo info;
  View bytes;
};

/// Saves tensors one at a time, so that together they may be larger than memory. For each in turn
/// it calls `supply`, writes the bytes, and calls `complete`, after which they may be freed. If
/// anything throws, there are no more calls.
POPPACK_API void saveTensors(Writer& writer, std::span<const Descriptor> tensors,
                             const std::function<SuppliedTensor(const Descriptor&)>& supply,
                             const std::function<void(const Descriptor&)>& complete = {});

/// Restores tensors one at a time. For each in turn it asks `receive` for memory of the section's
/// size, fills that, and calls `complete` only once every byte has been checked.
POPPACK_API void restoreTensors(std::span<const Section> tensors,
                                const std::function<MutableBytes(const Section&)>& receive,
                                const std::function<void(const Section&)>& complete = {});

}  // namespace poppack
