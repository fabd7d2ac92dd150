#include "poppack/weights.hpp"

#include "model/tensor_checks.hpp"
#include "support/fail.hpp"

namespace poppack {

using namespace detail;

void WeightMap::add(std::string name, const TensorInfo& info, MutableBytes memory) {
  const auto [place, isNew] = places_.try_emplace(std::move(name), Place{info, memory});
  if (!isNew) fail(ErrorCode::Conflict, "the weight map already has {}", quote(place->first));
}

void WeightMap::load(const Reader& reader, const Scope& scope) const {
  std::vector<LoadRequest> requests;
  requests.reserve(places_.size());
  for (const auto& [name, place] : places_) {
    Section section = reader.tensor(name, scope);
    requireInfo(section, place.info, "its destination");
    requireRoom(section, place.memory.size());
    requests.push_back({std::move(section), place.memory});
  }
  reader.readInto(requests);
}

void WeightMap::load(const Model& model) const { load(model.reader(), model.scope()); }

void saveTensors(Writer& writer, std::span<const Descriptor> tensors,
                 const std::function<SuppliedTensor(const Descriptor&)>& supply,
                 const std::function<void(const Descriptor&)>& complete) {
  for (const Descriptor& descriptor : tensors) {
    const SuppliedTensor tensor = supply(descriptor);
    writer.addTensor(descriptor, tensor.info, tensor.bytes);
    if (complete) complete(descriptor);
  }
}

void restoreTensors(std::span<const Section> tensors,
                    const std::function<MutableBytes(const Section&)>& receive,
                    const std::function<void(const Section&)>& complete) {
  for (const Section& tensor : tensors) {
    requireKind(tensor, Kind::Tensor);
    const MutableBytes memory = receive(tensor);
    requireRoom(tensor, memory.size());
    tensor.readInto(memory);
    if (complete) complete(tensor);
  }
}

}  // namespace poppack
