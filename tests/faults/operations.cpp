#include "faults/operations.hpp"

#include "support/kernels.hpp"
#include "support/versions.hpp"

#ifdef POPPACK_WITH_CACHE
#include "poppack/cache.hpp"
#endif

namespace poppack::test {
namespace {

void addSections(Writer& out) {
  static const std::string payload = prose(5000);
  out.addExecutable({.name = "net", .attributes = {{"O", 3}}}, payload);
  out.addAlias({.name = "tied"}, out.addTensor("w", {ElementType::F16, {2}}, "wxyz"sv));
  SectionWriter streamed = out.beginOpaque({.name = "s"}, {.compression = Compression::Zstd});
  streamed.stream() << payload;
  streamed.close();
}

void finish(Writer out) {
  addSections(out);
  out.close();
}

std::string smallFile() {
  return fileOf([](Writer& out) { out.addOpaque({.name = "old"}, "content"sv); });
}

Operation writing() {
  Operation operation = onFile(smallFile(), [](const fs::path& path) { finish(Writer(path)); });
  operation.syncs = 2;  // The file, and its folder.
  return operation;
}

Operation appending() {
  Operation operation =
      onFile(smallFile(), [](const fs::path& path) { finish(Writer::append(path)); });
  operation.syncs = 2;  // Before the footer, and after.
  operation.mayLeaveTornTail = true;
  return operation;
}

template <bool KeepsCompression>
Operation repacking() {
  Operation operation = onFile(fileOf(addSections), [](const fs::path& path) {
    RewriteOptions options{.writer = {.attributes = {{"repacked", true}}}};
    if (!KeepsCompression) options.writer.compression = Compression::None;
    repack(Reader(path), path, options);
  });
  operation.syncs = 2;
  return operation;
}

// In libc++, a stringstream hides bad_alloc, and fails as a broken stream does.
struct StringSink final : Sink {
  std::string name() const override { return "string"; }
  void write(Bytes more) override { bytes += text(more); }
  void commit() override {}
  std::string bytes;
};

// The file is the base, and is replaced by what a delta of it stands for.
Operation makingAndApplyingADelta() {
  return onFile(versionFile(0), [next = memory(versionFile(1))](const fs::path& path) {
    const auto delta = std::make_shared<StringSink>();
    repack(Reader(next), delta, {.writer = {.bases = {path}}});
    std::istringstream stream(delta->bytes);
    repack(Reader(stream, {.bases = {path}}), path);
  });
}

// Of the chunks that stay, one is copied as it is stored and one loses its parent.
Operation droppingAParent() {
  return onFile(libraryOf(kernelsOf(3, 500)), [](const fs::path& path) {
    const Reader in(path);
    in.load(in.sections());
    repack(in, path, {.keep = [](const Section& section) { return section.name() != "k0"; }});
  });
}

// Three chunks, so that the faults strike helper threads too.
Operation loadingAndSavingInParallel() {
  const auto fill = [](Writer& out) { out.addOpaque({.name = "big"}, prose(2 * kMiB + 1)); };
  return onFile(fileOf(fill), [](const fs::path& path) {
    const Section section = Reader(path, {.threads = 3}).opaque("big");
    Writer out(path, {.compression = Compression::Zstd, .level = 1, .threads = 3});
    out.addOpaque({.name = "loaded"}, section.load());
    out.addOpaque({.name = "viewed"}, section.view(2 * kMiB));
    out.close();
  });
}

// Three runs, which three threads write at their places.
Operation mappingAndSavingInBatches() {
  const auto fill = [](Writer& out) { out.addOpaque({.name = "big"}, noise(2 * kMiB + 1)); };
  return onFile(fileOf(fill), [](const fs::path& path) {
    verify(path, {.threads = 3});
    const Reader in(path, {.threads = 3});
    const std::vector<Buffer> mapped = in.viewCopyOnWrite(in.sections());
    const TensorInfo info{ElementType::U8, {mapped[0].size()}};
    Writer out(path, {.threads = 3});
    out.addTensors(std::vector<NewTensor>{{{.name = "a"}, info, mapped[0]},
                                          {{.name = "b"}, info, mapped[0]},
                                          {{.name = "c"}, info, mapped[0]}});
    out.close();
  });
}

// A direct read that fails is tried again through the page cache.
Operation loadingDirectlyAndSavingPlanes() {
  const TensorInfo info{ElementType::F32, {kMiB / 4 + 1}};
  const auto fill = [&](Writer& out) { out.addTensor("w", info, weights(kMiB + 4, 4)); };
  return onFile(fileOf(fill), [info](const fs::path& path) {
    const std::vector sections = Reader(path, {.threads = 2, .directIo = true}).sections();
    Writer out(path, {.compression = Compression::Zstd, .threads = 1});
    SectionWriter copy = out.beginTensor({.name = "w"}, info);
    Buffer staging(2 * kMiB);
    readThrough(sections, staging, [&](std::span<const StagedRange> ranges) {
      for (const StagedRange& range : ranges) copy.write(range.bytes);
    });
    copy.close();
    out.close();
  });
}

#ifdef POPPACK_WITH_CACHE
cache::Cache cacheIn(const fs::path& folder) {
  return cache::Cache({.directory = folder / "cache",
                       .searchPath = {folder},
                       .onWarning = [](std::string_view) {}});
}

std::string cachedIn(const fs::path& folder) {
  const auto entry = cacheIn(folder).peek({{"source", 1}});
  return entry ? text(entry->binary()) : "a miss";
}

Operation replacingAnEntry() {
  return {.prepare =
              [](const fs::path& folder) {
                cacheIn(folder).put({{"source", 1}}, "old"sv);
              },
          .run =
              [](const fs::path& folder) {
                return cacheIn(folder).replace({{"source", 1}}, "new"sv);
              },
          .observe = cachedIn,
          .absorbsIoErrors = true};
}

Operation compilingIntoANewCache() {
  return {.prepare = [](const fs::path&) {},
          .run =
              [](const fs::path& folder) {
                const cache::Cache cache = cacheIn(folder);
                const cache::Entry entry = cache.getOrCompile({{"source", 1}}, "new"sv);
                if (text(entry.binary()) != "new") throw std::logic_error("a wrong result");
                return cache.peek({{"source", 1}}).has_value();
              },
          .observe = cachedIn,
          .absorbsIoErrors = true};
}
#endif

Operations allOperations() {
  Operations all{
      {"Write", writing},
      {"Append", appending},
      {"Repack", repacking<true>},
      {"Decompress", repacking<false>},
      {"Delta", makingAndApplyingADelta},
      {"Cross", droppingAParent},
      {"Parallel", loadingAndSavingInParallel},
      {"Batches", mappingAndSavingInBatches},
      {"Staged", loadingDirectlyAndSavingPlanes},
#ifdef POPPACK_WITH_CACHE
      {"CacheReplace", replacingAnEntry},
      {"CacheCompile", compilingIntoANewCache},
#endif
  };
  all.merge(convertOperations());
  all.merge(remoteOperations());
  all.merge(signingOperations());
  return all;
}

}  // namespace

Operation onFile(const std::string& old, const std::function<void(const fs::path&)>& change) {
  return {.prepare =
              [old](const fs::path& folder) {
                writeFile(folder / "a.pop", old);
                fs::permissions(folder / "a.pop", fs::perms::owner_read | fs::perms::owner_write);
              },
          .run =
              [change](const fs::path& folder) {
                change(folder / "a.pop");
                return true;
              },
          .observe = [](const fs::path& folder) { return readFile(folder / "a.pop"); }};
}

std::vector<std::string> operationNames() {
  std::vector<std::string> names;
  for (const auto& each : allOperations()) names.push_back(each.first);
  return names;
}

Operation operationNamed(const std::string& name) { return allOperations().at(name)(); }

}  // namespace poppack::test
