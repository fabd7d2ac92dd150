#include "cuda/nvrtc.hpp"

#include "c_source/compiler_log.hpp"
#include "c_source/uncacheable.hpp"
#include "os/process/environment.hpp"
#include "os/programs/shared_library.hpp"
#include "support/fail.hpp"

namespace poppack::cuda::detail {
namespace {

using namespace poppack::detail;

os::SharedLibrary openNvrtc() {
  const std::string chosen = os::firstVariable({"POPPACK_NVRTC"});
  if (!chosen.empty()) {
    return withContext("POPPACK_NVRTC", [&] { return os::SharedLibrary(chosen.c_str()); });
  }
  std::string firstCause;
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) {
    try {
      return os::SharedLibrary(name);
    } catch (const Error& error) {
      if (firstCause.empty()) firstCause = error.what();
    }
  }
  fail(ErrorCode::Unsupported,
       "cannot open NVRTC ({}); set POPPACK_NVRTC to the path of its library", firstCause);
}

// The calls of nvrtc.h that are used. Each gives 0 for success.
struct Nvrtc {
  using Texts = const char* const*;
  using GetSize = int(void*, std::size_t*);
  using GetBytes = int(void*, char*);

  static const Nvrtc& get() {
    static const Nvrtc kInstance;
    return kInstance;
  }

  // NVRTC opens its built-in headers by name, and so takes those that are already open.
  os::SharedLibrary openBuiltIns() const {
    int major = 0;
    int minor = 0;
    library.function<int(int*, int*)>("nvrtcVersion")(&major, &minor);
    const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    const std::filesystem::path beside = library.path().replace_filename(name);
    return os::SharedLibrary(os::exists(beside) ? beside.c_str() : name.c_str());
  }

  void check(int status, std::string_view action) const {
    if (status != 0) fail(ErrorCode::Driver, "NVRTC cannot {}: {}", action, describeStatus(status));
  }

  std::string output(void* program, const std::string& kind) const {
    std::size_t size = 0;
    check(library.function<GetSize>(("nvrtcGet" + kind + "Size").c_str())(program, &size),
          "give its result");
    std::string bytes(size, '\0');
    check(library.function<GetBytes>(("nvrtcGet" + kind).c_str())(program, bytes.data()),
          "give its result");
    return bytes;
  }

  // Without the final zero.
  std::string text(void* program, const std::string& kind) const {
    std::string all = output(program, kind);
    return all.erase(std::min(all.find('\0'), all.size()));
  }

  os::SharedLibrary library = openNvrtc();
  os::SharedLibrary builtIns = openBuiltIns();
  // Read at once, as an upgrade may replace the files while the loaded code stays.
  std::string libraryId = library.buildId();
  std::string builtInsId = builtIns.buildId();
  const char* (*describeStatus)(int) = library.function<const char*(int)>("nvrtcGetErrorString");
};

std::shared_ptr<void> createProgram(const Nvrtc& nvrtc, const Code& code) {
  std::vector<const char*> names;
  std::vector<const char*> headers;
  for (const auto& [name, text] : code.headers) {
    names.push_back(name.c_str());
    headers.push_back(text.c_str());
  }
  auto* destroy = nvrtc.library.function<int(void**)>("nvrtcDestroyProgram");
  auto* create =
      nvrtc.library
          .function<int(void**, const char*, const char*, int, Nvrtc::Texts, Nvrtc::Texts)>(
              "nvrtcCreateProgram");
  void* program = nullptr;
  nvrtc.check(create(&program, code.source.c_str(), code.name.c_str(),
                     static_cast<int>(names.size()), headers.data(), names.data()),
              "take the source");
  return {program, [destroy](void* held) { destroy(&held); }};
}

// Keeps the lines of a log, which printable() would join.
std::string printableLines(const std::string& log) {
  std::string shown;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) shown += '\n' + printable(line);
  return shown;
}

}  // namespace

Attributes compilerIdentity() {
  Attributes identity;
  const Nvrtc& nvrtc = Nvrtc::get();
  for (const auto& [field, id] :
       {std::pair("nvrtc", nvrtc.libraryId), {"built_ins", nvrtc.builtInsId}}) {
    if (id.empty()) throw c_source::Uncacheable("this NVRTC has no build id");
    const Bytes bytes(id);
    identity[field] = Attribute::Blob(bytes.begin(), bytes.end());
  }
  return identity;
}

void compileInto(Writer& entry, const Code& code) {
  const Nvrtc& nvrtc = Nvrtc::get();
  const std::shared_ptr<void> owner = createProgram(nvrtc, code);
  void* program = owner.get();
  for (const std::string& expression : code.nameExpressions) {
    nvrtc.check(nvrtc.library.function<int(void*, const char*)>("nvrtcAddNameExpression")(
                    program, expression.c_str()),
                "take the name " + quote(expression));
  }
  const std::string archOption = "--gpu-architecture=" + code.arch;
  std::vector<const char*> options{archOption.c_str()};
  for (const std::string& option : code.options) options.push_back(option.c_str());
  const int status = nvrtc.library.function<int(void*, int, Nvrtc::Texts)>("nvrtcCompileProgram")(
      program, static_cast<int>(options.size()), options.data());
  const std::string log = nvrtc.text(program, "ProgramLog");
  if (status != 0) {
    fail(ErrorCode::Driver, "NVRTC cannot compile {} for {}: {}{}", quote(code.name),
         printable(code.arch), nvrtc.describeStatus(status), printableLines(log));
  }

  Attributes symbols;
  for (const std::string& expression : code.nameExpressions) {
    const char* symbol = nullptr;
    nvrtc.check(nvrtc.library.function<int(void*, const char*, const char**)>(
                    "nvrtcGetLoweredName")(program, expression.c_str(), &symbol),
                "find the name " + quote(expression));
    symbols[expression] = symbol;
  }
  const bool isPtx = code.arch.starts_with("compute_");
  const std::string image = isPtx ? nvrtc.text(program, "PTX") : nvrtc.output(program, "CUBIN");
  if (image.empty()) {
    fail(ErrorCode::Unsupported, "with these options, NVRTC gives neither a cubin nor PTX");
  }
  Descriptor descriptor{.name = "main",
                        .format = isPtx ? "ptx" : "cubin",
                        .target = {{{"api", "cuda"}, {"arch", code.arch}}}};
  if (!symbols.empty()) descriptor.attributes[kSymbolsAttribute] = std::move(symbols);
  entry.addExecutable(descriptor, image);
  entry.addOpaque({.name = kLogSection}, c_source::withoutQuotedSource(log));
}

}  // namespace poppack::cuda::detail
