#include <fmt/format.h>

#include <cmath>

#include "common/console.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "popinspect/elements.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

using Number = NumberFormat::Number;

// NaNs are counted, and left out of the rest.
struct Statistics {
  Number min = HUGE_VALL;
  Number max = -HUGE_VALL;
  Number sum = 0;
  std::uint64_t count = 0;
  std::uint64_t nans = 0;

  void add(Number number) {
    if (std::isnan(number)) {
      ++nans;
      return;
    }
    min = std::min(min, number);
    max = std::max(max, number);
    sum += number;
    ++count;
  }
};

void forEachNumber(const Section& section, const auto& visit) {
  ProgressBar progress("reading", section.size());
  for (NumberReader numbers(section); numbers.next();) {
    for (std::uint64_t i = 0; i < numbers.count(); ++i) visit(numbers.at(i));
  }
}

void printValues(const std::vector<Number>& numbers, const NumberFormat& format,
                 const TensorInfo& info) {
  constexpr std::uint64_t kLongestRow = 16;
  const std::uint64_t row = info.shape.empty() ? 1 : info.shape.back();
  const std::size_t step = format.isComplex() ? 2 : 1;
  for (std::size_t element = 0; element * step < numbers.size(); ++element) {
    const std::string first = format.toString(numbers[element * step]);
    const bool startsLine = element % row % kLongestRow == 0;
    print("{}{}", startsLine ? "\n    " : " ",
          step == 1 ? first
                    : fmt::format("({}, {})", first, format.toString(numbers[element * 2 + 1])));
  }
}

}  // namespace

Exit showValues(const InspectArguments& arguments) {
  const Section section =
      chooseSection(openReader(arguments), arguments, {Kind::Tensor, Kind::Feed});
  const TensorInfo info = section.tensorInfo();
  const auto standard = info.type.standard();
  if (!standard) {
    throw Error(
        ErrorCode::Unsupported,
        fmt::format("{}: {}: elements of type {} cannot be shown; extract its bytes",
                    shownName(arguments.file), section.toString(), quote(info.type.name())));
  }
  const NumberFormat format(*standard);
  const std::uint64_t perElement = format.isComplex() ? 2 : 1;
  Statistics statistics;
  std::vector<Number> first;
  forEachNumber(section, [&](Number number) {
    statistics.add(number);
    if (first.size() / perElement < arguments.limit) first.push_back(number);
  });

  const std::uint64_t elements = (statistics.count + statistics.nans) / perElement;
  print("{}: {}, {}{}\n", section.toString(), info.toString(), counted(elements, "element"),
        format.isComplex() ? "; statistics are of real and imaginary parts together" : "");
  if (statistics.count != 0) {
    print("  min   {}\n  max   {}\n  mean  {:.9g}\n", format.toString(statistics.min),
          format.toString(statistics.max),
          static_cast<double>(statistics.sum / static_cast<Number>(statistics.count)));
  }
  print("  NaNs  {}\n", statistics.nans);
  if (first.empty()) return Exit::Fine;
  print("  values");
  printValues(first, format, info);
  print("{}\n", elements > arguments.limit ? " ..." : "");
  return Exit::Fine;
}

}  // namespace poppack::tools
