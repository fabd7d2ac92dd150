#include "faults/keys.hpp"
#include "faults/operations.hpp"

#ifdef POPPACK_WITH_SIGN

namespace poppack::test {
namespace {

using sign::PrivateKey;

void addOld(Writer& out) { out.addOpaque({.name = "old"}, "content"sv); }

void addNewAndClose(Writer out) {
  out.addOpaque({.name = "new"}, prose(5000), {.compression = Compression::Zstd});
  out.close();
}

// `change` is given a key that was read under the fault too. Whatever is left must load: with the
// key, unless it is still the unsigned file from before.
Operation withKey(bool wasSigned, void (*change)(const fs::path&, const PrivateKey&)) {
  const PrivateKey key = PrivateKey::fromPem(privatePem());
  const std::string old = wasSigned ? fileOf(addOld, {.signingKey = key}) : fileOf(addOld);
  Operation operation = onFile(old, [change](const fs::path& path) {
    change(path, PrivateKey::fromFile(path.parent_path() / "key"));
  });
  operation.prepare = [prepare = operation.prepare](const fs::path& folder) {
    prepare(folder);
    writeFile(folder / "key", privatePem());
    fs::permissions(folder / "key", fs::perms::owner_read);
  };
  operation.observe = [key, old, wasSigned](const fs::path& folder) {
    const std::string file = readFile(folder / "a.pop");
    verify(memory(file), wasSigned || file != old ? trustingOnly(key) : ReaderOptions());
    return file;
  };
  operation.syncs = 2;
  return operation;
}

Operation savingSigned() {
  return withKey(true, [](const fs::path& path, const PrivateKey& key) {
    addNewAndClose(Writer(path, {.signingKey = key}));
  });
}

Operation appendingSigned() {
  return withKey(true, [](const fs::path& path, const PrivateKey& key) {
    addNewAndClose(Writer::append(path, {.signingKey = key}));
  });
}

Operation signing() {
  return withKey(false, [](const fs::path& path, const PrivateKey& key) { key.sign(path); });
}

}  // namespace

Operations signingOperations() {
  return {{"SignedSave", savingSigned}, {"SignedAppend", appendingSigned}, {"Sign", signing}};
}

}  // namespace poppack::test

#else

poppack::test::Operations poppack::test::signingOperations() { return {}; }

#endif
