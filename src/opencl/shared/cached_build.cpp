#include "opencl/shared/cached_build.hpp"

#include <algorithm>

#include "c_source/uncacheable.hpp"
#include "support/call_context.hpp"
#include "support/text.hpp"

namespace poppack::opencl::detail {
namespace {

using c_source::Uncacheable;
using poppack::detail::tolerating;

// Leaves the cache's callback, so that nothing is stored.
struct NothingToStore {};

class CachedBuild {
 public:
  CachedBuild(const Driver& driver, const cache::Cache& cache, cl_program program,
              const Devices& devices, const std::shared_ptr<const Inputs>& inputs)
      : driver_(driver), cache_(cache), program_(program), devices_(devices), inputs_(inputs) {}

  BuildOutcome run() {
    return tolerating<std::exception>(
        [&] { return buildCached(); },
        [&](const std::exception& error) {
          const Code& code = inputs_->code;
          cache_.report(cache::Shortfall::Uncacheable,
                        {{"source", code.source}, {"options", code.options}}, error.what());
          return BuildOutcome{compileOnce()};
        });
  }

 private:
  BuildOutcome buildCached() {
    for (cl_device_id device : devices_) {
      variants_.push_back({device, inputs_, makeKey(driver_, *inputs_, device)});
    }
    try {
      Owned<cl_program> fromBinaries = findOrCompile();
      for (Variant& variant : variants_) variant.compiled.binary = {};
      return {CL_SUCCESS, std::move(fromBinaries), std::move(variants_)};
    } catch (const NothingToStore&) {
      return {compileOnce()};
    }
  }

  cl_int compileOnce() {
    if (!status_) {
      status_ =
          driver_.clBuildProgram(program_, static_cast<cl_uint>(devices_.size()), devices_.data(),
                                 inputs_->code.options.c_str(), nullptr, nullptr);
    }
    return *status_;
  }

  // Null if it compiled.
  Owned<cl_program> findOrCompile() {
    std::vector<cache::Entry> entries;
    for (const Variant& variant : variants_) {
      const std::size_t first = firstWithKeyOf(variant);
      entries.push_back(first < entries.size() ? entries[first] : getOrCompile(variant));
      if (status_) return nullptr;
    }
    return tolerating([&] { return load(entries); },
                      [&](const Error& error) {
                        cache_.report(
                            cache::Shortfall::Incomplete, variants_.front().key.fields,
                            fmt::format("the driver refused its binary: {}", error.what()));
                        compileAndStoreAllBut(nullptr);
                        return nullptr;
                      });
  }

  // One build serves every device. The others are stored first, for those who wait for this key
  // will ask for them next.
  cache::Entry getOrCompile(const Variant& variant) {
    return cache_.getOrCompile(variant.key.fields, [&](Writer& entry) {
      compileAndStoreAllBut(&variant);
      variant.compiled.writeTo(entry);
    });
  }

  Owned<cl_program> load(const std::vector<cache::Entry>& entries) {
    std::vector<View> binaries;
    for (std::size_t i = 0; i < variants_.size(); ++i) {
      variants_[i].compiled = Compiled::from(entries[i]);
      binaries.push_back(variants_[i].compiled.binary);
    }
    auto* context = ask(driver_.clGetProgramInfo, program_, CL_PROGRAM_CONTEXT).one<cl_context>();
    return buildFromBinaries(driver_, context, devices_, binaries, inputs_->code.options);
  }

  void compileAndStoreAllBut(const Variant* left) {
    if (compileOnce() != CL_SUCCESS) throw NothingToStore();
    // Asking for a binary can cost as much as compiling.
    const cache::CacheOptions& options = cache_.options();
    if (options.disabled || options.readOnly) throw NothingToStore();

    const Kernels kernels = createAllKernels(driver_, program_);
    const std::vector<View> binaries = binariesOf(driver_, program_, devices_);
    for (std::size_t i = 0; i < variants_.size(); ++i) {
      if (binaries[i].empty()) throw Uncacheable("the driver gives no binary for it");
      if (!isStillCurrent(driver_, variants_[i])) {
        throw Uncacheable("a header or the environment changed while it was compiled");
      }
      variants_[i].compiled = {
          binaries[i], Answers::record(driver_, program_, kernels, devices_[i], devices_.size()),
          hashOfOptions(inputs_->code.options)};
    }
    for (const Variant& variant : variants_) {
      if (&variant == left || &variant != &variants_[firstWithKeyOf(variant)]) continue;
      const auto write = [&](Writer& entry) { variant.compiled.writeTo(entry); };
      // An entry that is there may have gained more than this build has, unless it was refused.
      if (left == nullptr) {
        cache_.replace(variant.key.fields, write);
      } else {
        cache_.put(variant.key.fields, write);
      }
    }
  }

  // Devices of one kind share an entry.
  std::size_t firstWithKeyOf(const Variant& variant) const {
    const auto first = std::ranges::find_if(variants_, [&](const Variant& other) {
      return &other == &variant || other.key.fields == variant.key.fields;
    });
    return static_cast<std::size_t>(first - variants_.begin());
  }

  const Driver& driver_;
  const cache::Cache& cache_;
  cl_program program_;
  const Devices& devices_;
  const std::shared_ptr<const Inputs>& inputs_;
  std::vector<Variant> variants_;
  std::optional<cl_int> status_;
};

}  // namespace

BuildOutcome buildThroughCache(const Driver& driver, const cache::Cache& cache, cl_program program,
                               const Devices& devices,
                               const std::shared_ptr<const Inputs>& inputs) {
  return CachedBuild(driver, cache, program, devices, inputs).run();
}

bool isStillCurrent(const Driver& driver, const Variant& variant) {
  try {
    return makeKey(driver, *variant.inputs, variant.device).fields == variant.key.fields;
  } catch (const Uncacheable&) {
    return false;
  }
}

}  // namespace poppack::opencl::detail
