#include "files.hpp"
#include "reading.hpp"
#include "values.hpp"
#include "writing.hpp"

namespace poppack::python {
namespace {

// `items` has the Writer's options, and "keep", "devices" and "allow_split_programs".
template <auto Rewrite>
void rewrite(const Reader& in, nb::handle file, const nb::dict& items) {
  RewriteOptions options{.writer = writerOptionsFrom(items)};
  takeItem(items, "allow_split_programs", options.allowSplitPrograms);
  std::vector<Targets> devices;
  for (const nb::handle device : nb::object(items["devices"])) {
    devices.push_back(scopeFrom(device).targets);
  }
  const nb::object keep = items["keep"];
  const bool hasFilter = !keep.is_none();
  const Output output = outputFrom(file);
  withoutGil([&] {
    const auto isNeeded = devices.empty() ? nullptr : neededBy(in, devices);
    options.keep = [&](const Section& section) {
      if (isNeeded && !isNeeded(section)) return false;
      if (!hasFilter) return true;
      const HeldGil gil;
      return nb::cast<bool>(callBack(keep, nb::make_tuple(Section(section))));
    };
    Rewrite(in, output, options);
  });
}

nb::tuple recoverFile(nb::handle from, const nb::dict& readItems, nb::handle to,
                      const nb::dict& writeItems) {
  const Input input = inputFrom(from);
  const ReaderOptions reading = readerOptionsFrom(readItems);
  const WriterOptions writing = writerOptionsFrom(writeItems);
  const Output output = outputFrom(to);
  const Recovery recovery = withoutGil([&] { return recover(input, output, writing, reading); });
  nb::list dropped;
  for (const std::string& loss : recovery.dropped) {
    dropped.append(nb::bytes(loss.data(), loss.size()));
  }
  return nb::make_tuple(recovery.sectionsKept, dropped);
}

}  // namespace

void bindRewriting(nb::module_& module) {
  guarded(module)
      .def("repack", rewrite<&repack>)
      .def("merge", rewrite<&merge>)
      .def("recover", recoverFile);
}

}  // namespace poppack::python
