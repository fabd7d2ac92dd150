// The small reader against the library on one thread. Each side opens the file, and reads every
// section into the same memory, which is already resident.

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "compare.hpp"
#include "poppack/poppack_lite.h"
#include "workload.hpp"

namespace poppack::bench {
namespace {

struct LiteContext {
  explicit LiteContext(const fs::path& path) : file(::open(path.c_str(), O_RDONLY)) {}
  LiteContext(const LiteContext&) = delete;
  LiteContext& operator=(const LiteContext&) = delete;
  ~LiteContext() {
    ::close(file);
    ZSTD_freeDCtx(zstd);
  }

  int file;
  ZSTD_DCtx* zstd = ZSTD_createDCtx();
};

void requireOk(poppack_lite_status status) {
  if (status != POPPACK_LITE_OK) throw std::runtime_error(poppack_lite_message(status));
}

// Reads `file`, or if that is empty the file at `path`.
void readWithLite(const fs::path& path, Bytes file, MutableBytes scratch, MutableBytes out) {
  LiteContext context(path);
  poppack_lite_input input{};
  input.context = &context;
  input.scratch = scratch.data();
  input.scratch_size = scratch.size();
  input.zstd = [](void* own, void* to, std::size_t capacity, const void* frame, std::size_t size) {
    return ZSTD_decompressDCtx(static_cast<LiteContext*>(own)->zstd, to, capacity, frame, size);
  };
  if (file.empty()) {
    input.size = fs::file_size(path);
    input.read = [](void* own, std::uint64_t offset, void* to, std::size_t size) {
      const int descriptor = static_cast<LiteContext*>(own)->file;
      return static_cast<std::size_t>(::pread(descriptor, to, size, static_cast<off_t>(offset)));
    };
  } else {
    input.size = file.size();
    input.data = file.data();
  }
  poppack_lite_reader reader;
  requireOk(poppack_lite_open(&reader, &input));
  for (std::size_t i = 0, at = 0; i < reader.section_count; ++i) {
    poppack_lite_section section;
    requireOk(poppack_lite_section_at(&reader, i, &section));
    requireOk(poppack_lite_read(&section, 0, out.data() + at, section.size));
    at += section.size;
  }
}

void readWithLibrary(const Input& input, MutableBytes out) {
  const Reader reader(input, {.threads = 1});
  std::vector<LoadRequest> requests;
  std::size_t at = 0;
  for (const Section& section : reader.sections()) {
    requests.push_back({section, out.subspan(at, section.size())});
    at += section.size();
  }
  reader.readInto(requests);
}

void compareWithLibrary(benchmark::State& state, const Workload& workload, Compression compression,
                        bool isInMemory) {
  const ScratchFile saved;
  std::ostringstream stream;
  workload.save(isInMemory ? Output(stream) : Output(saved.path()), compression);
  const std::string file = std::move(stream).str();
  const Input input = isInMemory ? Input(Source::fromMemory(Bytes(file))) : Input(saved.path());
  std::vector<std::byte> scratch(8 << 20);
  std::vector<std::byte> out(workload.bytes().size());

  const std::array sides{timed([&] {
                           readWithLite(saved.path(), file, scratch, out);
                           return nullptr;
                         }),
                         timed([&] {
                           readWithLibrary(input, out);
                           return nullptr;
                         })};
  for (const Contender& side : sides) {
    std::memset(out.data(), 0, out.size());
    side();
    if (std::memcmp(out.data(), workload.bytes().data(), out.size()) != 0) {
      throw std::logic_error("a reader gave wrong bytes");
    }
  }
  compare(state, sides[0], sides[1]);
}

}  // namespace

void addLiteBenchmarks(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) {
    const auto add = [&](const std::string& way, Compression compression, bool isInMemory) {
      addComparison("lite/" + way + "/" + workload.name, 11, [=](benchmark::State& state) {
        compareWithLibrary(state, workload, compression, isInMemory);
      });
    };
    add("memory", Compression::None, true);
    add("file", Compression::None, false);
    add("zstd", Compression::Zstd, false);
  }
}

}  // namespace poppack::bench
