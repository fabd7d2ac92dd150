#include "runtime.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace tiny {
namespace {

// Plays the part of a device: the loaded library's arrays are its memory.
class Device {
 public:
  explicit Device(const poppack::Buffer& code) {
    // The descriptor stays open: dlopen knows a library by its path, and a number can be reused.
    const int file = ::memfd_create("net.so", MFD_CLOEXEC);
    const bool written = ::write(file, code.data(), code.size()) == std::ssize(code);
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    library_.reset(written ? ::dlopen(path.c_str(), RTLD_NOW) : nullptr, [file](void* library) {
      if (library != nullptr) ::dlclose(library);
      ::close(file);
    });
    if (!library_) throw std::runtime_error("cannot load the executable");
  }

  poppack::MutableBytes memoryOf(const poppack::Anchor& anchor) const {
    return {symbol(anchor.handle), anchor.info.byteSize()};
  }

  void call(const std::string& entry) const { reinterpret_cast<void (*)()>(symbol(entry))(); }

 private:
  void* symbol(const std::string& name) const {
    void* address = ::dlsym(library_.get(), name.c_str());
    if (address == nullptr) throw std::runtime_error("the executable lacks a symbol that it needs");
    return address;
  }

  std::shared_ptr<void> library_;
};

}  // namespace

poppack::Target thisMachine() {
  utsname system{};
  ::uname(&system);
  return {.properties = {{"api", "native"}, {"arch", system.machine}}};
}

std::vector<float> run(const std::vector<std::string>& files, const std::vector<float>& x) {
  const poppack::Reader reader(files, {.onConflict = poppack::OnConflict::Last});
  const poppack::Model model(reader, {.targets = {thisMachine()}});
  if (model.userInputs().size() != 1) throw std::runtime_error("the files lack some weights");
  const Device device(model.executable().load());
  std::string entryPrefix;
  *model.opaque("lowering").stream() >> entryPrefix;

  poppack::WeightMap weights;
  for (const poppack::Anchor& anchor : model.fileInputs()) {
    weights.add(anchor.name, anchor.info, device.memoryOf(anchor));
  }
  weights.load(model);

  const poppack::Anchor& input = model.userInputs().at(0);
  poppack::TensorData::viewOf(input.info, device.memoryOf(input)).reset(x);
  for (const std::uint32_t entry : model.metadata().flow.main) {
    device.call(entryPrefix + std::to_string(entry));
  }
  const poppack::Anchor& output = model.outputs().at(0);
  std::vector<float> y(output.info.elementCount());
  poppack::TensorData::viewOf(output.info, y).reset(device.memoryOf(output));
  return y;
}

}  // namespace tiny
