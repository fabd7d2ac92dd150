#include "writing.hpp"

#include <algorithm>
#include <mutex>

#include "encryption.hpp"
#include "files.hpp"
#include "memory.hpp"
#include "reading.hpp"
#include "signing.hpp"
#include "values.hpp"

namespace poppack::python {
namespace {

// A Writer that Python's threads may share, and that can be given up at once.
class SharedWriter {
 public:
  explicit SharedWriter(Writer writer) : owned_(std::move(writer)), writer_(&*owned_) {}
  explicit SharedWriter(Writer* borrowed) : writer_(borrowed) {}

  // Aborting an upload may wait for a server.
  ~SharedWriter() {
    const ReleasedGil released;
    open_.reset();
    owned_.reset();
  }

  // Runs `work` without the GIL, one thread at a time.
  template <typename Work>
  auto use(const Work& work) {
    return exclusively([&] {
      if (writer_ == nullptr) {
        throw Error(ErrorCode::InvalidState, "the Writer was given up, and commits nothing");
      }
      return SignalScope().run([&] { return work(*writer_); });
    });
  }

  // Gives a token for write() and end().
  std::uint64_t begin(Kind kind, const Descriptor& descriptor,
                      const std::optional<TensorInfo>& info, const SectionOptions& options) {
    return use([&](Writer& writer) {
      open_.emplace(writer.begin(kind, descriptor, info, options));
      return ++token_;
    });
  }

  SectionWriter& section(std::uint64_t token) {
    if (token == token_ && open_) return *open_;
    throw Error(ErrorCode::InvalidState, "the section has ended");
  }

  void close() {
    if (isBorrowed_) throw Error(ErrorCode::InvalidState, "the cache closes its own Writer");
    use([](Writer& writer) { writer.close(); });
  }

  // Whether it was still in use.
  bool giveUp() {
    return exclusively([&] {
      open_.reset();
      if (owned_) owned_->abandon();
      owned_.reset();
      return std::exchange(writer_, nullptr) != nullptr;
    });
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work> exclusively(const Work& work) {
    const ReleasedGil released;
    const std::lock_guard lock(mutex_);
    // A signal handler or a file object may call back on the thread that holds the lock.
    if (std::exchange(isBusy_, true)) {
      throw Error(ErrorCode::InvalidState, "the Writer is in the middle of another call");
    }
    const std::shared_ptr<void> whenDone(nullptr, [this](void*) { isBusy_ = false; });
    return work();
  }

  std::recursive_mutex mutex_;
  bool isBusy_ = false;
  std::optional<Writer> owned_;
  Writer* writer_;
  const bool isBorrowed_ = !owned_;
  std::optional<SectionWriter> open_;
  std::uint64_t token_ = 0;
};

std::optional<Compression> compressionIn(const nb::dict& items) {
  if (const nb::object given = items.attr("get")("compress"); nb::isinstance<nb::str>(given)) {
    if (given.equal(nb::str("cross"))) return Compression::Cross;
    throw Error(ErrorCode::InvalidArgument,
                std::string("compress is True, False or 'cross', not ") + nb::repr(given).c_str());
  }
  std::optional<bool> compress;
  takeItem(items, "compress", compress);
  if (!compress) return std::nullopt;
  return *compress ? Compression::Zstd : Compression::None;
}

SharedWriter* openWriter(nb::handle file, bool append, const nb::dict& items) {
  const WriterOptions options = append ? writerOptionsFrom(items) : newFileOptionsFrom(items);
  const std::filesystem::path path = append ? pathFrom(file) : "";
  const ReaderOptions reading = append ? readerOptionsFrom(items) : ReaderOptions();
  const Output output = outputFrom(file);
  return new SharedWriter(withoutGil(
      [&] { return append ? Writer::append(path, options, reading) : Writer(output, options); }));
}

SectionOptions sectionOptionsFrom(const nb::dict& fields) {
  SectionOptions options{.compression = compressionIn(fields)};
  takeItem(fields, "alignment", options.alignment);
  takeItem(fields, "size", options.size);
  return options;
}

std::optional<TensorInfo> infoIn(const nb::dict& fields) {
  const nb::object info = fields.attr("get")("info");
  return info.is_none() ? std::nullopt : std::optional(tensorInfoFrom(info));
}

std::uint64_t numberOf(SectionId id) { return static_cast<std::uint64_t>(id); }

// `data` is a path as a str, or a buffer.
std::uint64_t addSection(SharedWriter& self, std::string_view kindName, const nb::dict& fields,
                         nb::handle data) {
  const Kind kind = kindFrom(kindName);
  const Descriptor descriptor = descriptorFrom(fields);
  const SectionOptions options = sectionOptionsFrom(fields);
  const std::optional<TensorInfo> info = infoIn(fields);
  const bool isPath = PyUnicode_Check(data.ptr()) != 0;
  const View bytes = isPath ? View() : borrowBytes(data);
  const Payload payload = isPath ? Payload::from(pathFrom(data)) : Payload(bytes);
  return numberOf(
      self.use([&](Writer& out) { return out.add(kind, descriptor, info, payload, options); }));
}

// Each item is a tuple of the fields and a buffer.
std::vector<std::uint64_t> addTensors(SharedWriter& self, const nb::list& items) {
  std::vector<View> borrowed;
  std::vector<NewTensor> tensors;
  for (const nb::handle item : items) {
    const auto fields = nb::cast<nb::dict>(item[0]);
    borrowed.push_back(borrowBytes(item[1]));
    tensors.push_back({descriptorFrom(fields), infoIn(fields).value(), Bytes(borrowed.back()),
                       sectionOptionsFrom(fields)});
  }
  const std::vector<SectionId> ids = self.use([&](Writer& out) { return out.addTensors(tensors); });
  std::vector<std::uint64_t> numbers(ids.size());
  std::ranges::transform(ids, numbers.begin(), numberOf);
  return numbers;
}

}  // namespace

WriterOptions writerOptionsFrom(const nb::dict& items) {
  WriterOptions options{.compression = compressionIn(items),
                        .attributes = attributesFrom(items.attr("get")("attributes")),
                        .bases = inputsFrom(items.attr("get")("base")),
                        .signingKey = signerFrom(items.attr("get")("private_key")),
                        .encryptTo = recipientsFrom(items.attr("get")("encrypt_to"))};
  // Its file may be a pipe, which a copy has read for its input.
  if (!options.bases.empty()) options.identity = identityFrom(items.attr("get")("identity"));
  takeItem(items, "decrypt", options.decrypt);
  takeItem(items, "level", options.level);
  takeItem(items, "alignment", options.alignment);
  takeItem(items, "threads", options.threads);
  takeItem(items, "sync", options.sync);
  takeItem(items, "atomic", options.atomic);
  return options;
}

WriterOptions newFileOptionsFrom(const nb::dict& items) {
  WriterOptions options = writerOptionsFrom(items);
  if (options.bases.empty()) options.identity = identityFrom(items.attr("get")("identity"));
  return options;
}

void lendWriter(Writer& writer, nb::handle fill) {
  const nb::object lent = nb::cast(new SharedWriter(&writer), nb::rv_policy::take_ownership);
  auto& shared = nb::cast<SharedWriter&>(lent);
  try {
    callBack(fill, nb::make_tuple(lent));
  } catch (...) {
    shared.giveUp();
    throw;
  }
  if (!shared.giveUp()) throw Error(ErrorCode::InvalidState, "the entry's Writer was given up");
}

void bindWriting(nb::module_& module) {
  guarded(nb::class_<SharedWriter>(module, "Writer"))
      .def("add", addSection)
      .def("add_tensors", addTensors)
      .def("add_metadata",
           [](SharedWriter& self, const nb::dict& fields, nb::handle value) {
             const Descriptor descriptor = descriptorFrom(fields);
             const Metadata metadata = metadataFrom(value);
             return numberOf(
                 self.use([&](Writer& out) { return out.addMetadata(descriptor, metadata); }));
           })
      .def("add_alias",
           [](SharedWriter& self, const nb::dict& fields, std::uint64_t original) {
             const Descriptor descriptor = descriptorFrom(fields);
             const std::optional<TensorInfo> info = infoIn(fields);
             return numberOf(self.use(
                 [&](Writer& out) { return out.addAlias(descriptor, SectionId{original}, info); }));
           })
      .def("begin",
           [](SharedWriter& self, std::string_view kind, const nb::dict& fields) {
             return self.begin(kindFrom(kind), descriptorFrom(fields), infoIn(fields),
                               sectionOptionsFrom(fields));
           })
      .def("write",
           [](SharedWriter& self, std::uint64_t token, nb::handle data) {
             const View bytes = borrowBytes(data);
             self.use([&](Writer&) { self.section(token).write(bytes); });
             return bytes.size();
           })
      .def("end",
           [](SharedWriter& self, std::uint64_t token) {
             return numberOf(self.use([&](Writer&) { return self.section(token).close(); }));
           })
      .def("close", &SharedWriter::close)
      .def("give_up", &SharedWriter::giveUp);
  guarded(module).def("byte_size", [](nb::handle info) { return tensorInfoFrom(info).byteSize(); });
  guarded(module).def("open_writer", openWriter, nb::rv_policy::take_ownership);
}

}  // namespace poppack::python
