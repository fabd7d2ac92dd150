#include "signing.hpp"

#include "files.hpp"
#include "poppack/sign.hpp"

namespace poppack::python {

Trust trustFrom(nb::handle keys) {
  if (keys.is_none()) return nullptr;
  sign::TrustedKeys trusted;
  for (const nb::handle key : keys) {
    if (PyBytes_Check(key.ptr())) {
      const auto pem = nb::borrow<nb::bytes>(key);
      trusted.addPem({pem.c_str(), pem.size()});
    } else {
      const std::filesystem::path file = pathFrom(key);
      withoutGil([&] { trusted.addFile(file); });
    }
  }
  return trusted;
}

void bindSigning(nb::module_& module) {
  guarded(module).def("generate_key", [](nb::handle file) {
    const std::filesystem::path path = pathFrom(file);
    withoutGil([&] { sign::PrivateKey::generate(path); });
  });
  guarded(module).def("sign_file", [](nb::handle file, nb::handle key, const nb::list& bases) {
    const ReaderOptions options{.bases = inputsFrom(bases)};
    const std::filesystem::path path = pathFrom(file);
    const bool isPem = PyBytes_Check(key.ptr());
    const std::string text = isPem ? nb::borrow<nb::bytes>(key).c_str() : pathFrom(key).native();
    withoutGil([&] {
      (isPem ? sign::PrivateKey::fromPem(text) : sign::PrivateKey::fromFile(text))
          .sign(path, options);
    });
  });
}

}  // namespace poppack::python
