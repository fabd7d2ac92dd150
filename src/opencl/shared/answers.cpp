#include "opencl/shared/answers.hpp"

#include <algorithm>

#include "c_source/compiler_log.hpp"

namespace poppack::opencl::detail {
namespace {

constexpr const char* kListsBuiltOnly = "lists built devices only";
constexpr const char* kBinariesOfBuiltOnly = "binaries of built devices only";
constexpr const char* kAllSeemBuilt = "all devices seem built";

std::string buildQuestion(cl_uint what) { return "build " + std::to_string(what); }

std::string kernelQuestion(const std::string& kernel, cl_uint what) {
  return "kernel " + kernel + ' ' + std::to_string(what);
}

std::string argumentQuestion(const std::string& kernel, cl_uint index, cl_uint what) {
  return kernelQuestion(kernel, what) + " of argument " + std::to_string(index);
}

}  // namespace

Answers Answers::record(const Driver& driver, cl_program program, const Kernels& kernels,
                        cl_device_id device, std::size_t builtCount) {
  Answers answers;
  for (const cl_uint what : std::initializer_list<cl_uint>{
           CL_PROGRAM_BUILD_STATUS, CL_PROGRAM_BUILD_LOG, CL_PROGRAM_BINARY_TYPE,
           CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE}) {
    Answer answer = ask(driver.clGetProgramBuildInfo, program, device, what);
    if (what == CL_PROGRAM_BUILD_LOG && !answer.bytes.empty()) {
      const std::string log = c_source::withoutQuotedSource(answer.text()) + '\0';
      const Bytes bytes = log;
      answer.bytes.assign(bytes.begin(), bytes.end());
    }
    answers.add(buildQuestion(what), answer);
  }
  const auto listed =
      ask(driver.clGetProgramInfo, program, CL_PROGRAM_DEVICES).items<cl_device_id>();
  const auto sizes =
      ask(driver.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES).items<std::size_t>();
  answers.stored_[kListsBuiltOnly] = listed.size() == builtCount;
  answers.stored_[kBinariesOfBuiltOnly] = sizes.size() == builtCount;
  answers.stored_[kAllSeemBuilt] = std::ranges::all_of(listed, [&](cl_device_id other) {
    const Answer status =
        ask(driver.clGetProgramBuildInfo, program, other, CL_PROGRAM_BUILD_STATUS);
    return status.one<cl_build_status>() == CL_BUILD_SUCCESS;
  });

  for (const Owned<cl_kernel>& kernel : kernels) {
    const auto about = [&](cl_uint what) {
      return ask(driver.clGetKernelInfo, kernel.get(), what);
    };
    const std::string name = about(CL_KERNEL_FUNCTION_NAME).text();
    answers.add(kernelQuestion(name, CL_KERNEL_ATTRIBUTES), about(CL_KERNEL_ATTRIBUTES));
    const auto arguments = about(CL_KERNEL_NUM_ARGS).one<cl_uint>();
    for (cl_uint index = 0; index < arguments; ++index) {
      for (cl_uint what = CL_KERNEL_ARG_ADDRESS_QUALIFIER; what <= CL_KERNEL_ARG_NAME; ++what) {
        answers.add(argumentQuestion(name, index, what),
                    ask(driver.clGetKernelArgInfo, kernel.get(), index, what));
      }
    }
  }
  return answers;
}

std::optional<Answer> Answers::aboutBuild(cl_program_build_info what) const {
  return find(buildQuestion(what));
}

std::optional<Answer> Answers::aboutKernel(const std::string& kernel, cl_kernel_info what) const {
  return find(kernelQuestion(kernel, what));
}

std::optional<Answer> Answers::aboutArgument(const std::string& kernel, cl_uint index,
                                             cl_kernel_arg_info what) const {
  return find(argumentQuestion(kernel, index, what));
}

PartialBuild Answers::partialBuild() const {
  const auto holds = [&](const char* name) {
    return stored_.contains(name) && stored_.at(name) == Attribute(true);
  };
  return {holds(kListsBuiltOnly), holds(kBinariesOfBuiltOnly), holds(kAllSeemBuilt)};
}

void Answers::add(const std::string& question, const Answer& answer) {
  stored_[question] = answer.status == CL_SUCCESS ? Attribute(answer.bytes) : answer.status;
}

std::optional<Answer> Answers::find(const std::string& question) const {
  const auto found = stored_.find(question);
  if (found == stored_.end()) return std::nullopt;
  if (const auto* status = std::get_if<std::int64_t>(&found->second.value())) {
    return Answer{static_cast<cl_int>(*status)};
  }
  return Answer{CL_SUCCESS, found->second.as<Attribute::Blob>()};
}

}  // namespace poppack::opencl::detail
