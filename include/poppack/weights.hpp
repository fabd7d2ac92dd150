#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "poppack/model.hpp"
#include "poppack/writer.hpp"

// Loads tensors into your framework's own memory, and saves them from that memory.
namespace poppack {

/// Maps the names of weights to your memory, so that all the weights can be loaded straight into
/// that memory in one parallel pass. It does not own the memory, which must still be valid when you
/// call load(). For one thread at a time.
class POPPACK_API WeightMap {
 public:
  /// Makes `memory` the destination of the tensor `name`. `memory` must hold one array of `info`
  /// for each replica group of the tensor. Throws Error(Conflict) if the map already has `name`.
  void add(std::string name, const TensorInfo& info, MutableBytes memory);

  /// Loads each tensor in the map into its memory, and reads no other tensors. Before it writes any
  /// memory, it throws Error(NotFound) if a tensor is missing, or Error(Mismatch) if a tensor has a
  /// different type, shape or size. Two names may have the same memory only if their payloads are
  /// equal, as for tied weights; any other overlap throws Error(InvalidArgument).
  void load(const Reader& reader, const Scope& scope = {}) const;
  void load(const Model& model) const;

 private:
  struct Place {
    TensorInfo info;
    MutableBytes memory;
  };
  std::map<std::string, Place> places_;
};

/// A tensor to save, as the `supply` callback of saveTensors() returns it.
struct SuppliedTensor {
  /// Refers to `memory`, which must stay valid until saveTensors() has written this tensor.
  SuppliedTensor(TensorInfo tensorInfo, Bytes memory)
      : info(std::move(tensorInfo)), bytes(memory, nullptr) {}
  /// Takes ownership of a temporary or moved vector, Buffer or TensorData.
  template <detail::TemporaryRange R>
  SuppliedTensor(TensorInfo tensorInfo, R&& values) : info(std::move(tensorInfo)) {
    const auto owner = std::make_shared<const R>(std::forward<R>(values));
    bytes = View(*owner, owner);
  }

  TensorInfo info;
  View bytes;
};

/// Saves tensors one at a time, so that together they may be larger than memory. For each
/// descriptor in turn, it calls `supply` to get the tensor, writes the tensor, and calls
/// `complete`, from which point you may free the tensor's memory. If anything throws, no more
/// callbacks are made.
POPPACK_API void saveTensors(Writer& writer, std::span<const Descriptor> tensors,
                             const std::function<SuppliedTensor(const Descriptor&)>& supply,
                             const std::function<void(const Descriptor&)>& complete = {});

/// Loads tensors one at a time. For each section in turn, it calls `receive` to get memory, fills
/// that memory, and calls `complete` once every byte has been checked. Throws Error(Mismatch)
/// unless the section is a tensor and the memory has exactly the section's size.
POPPACK_API void restoreTensors(std::span<const Section> tensors,
                                const std::function<MutableBytes(const Section&)>& receive,
                                const std::function<void(const Section&)>& complete = {});

}  // namespace poppack
