#include <algorithm>
#include <sstream>

#include "opencl/library/loader.hpp"
#include "opencl/library/program_state.hpp"
#include "opencl/shared/capture.hpp"
#include "poppack/log.hpp"
#include "support/text.hpp"

namespace poppack::opencl {
namespace {

using namespace detail;

std::string logOf(cl_program program, cl_device_id device) {
  return ask(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG).text();
}

// A log quotes the source. Its lines stay lines, and those that could steer a terminal are escaped.
std::string printableLines(const std::string& log) {
  std::string result;
  std::istringstream lines(log);
  lines.exceptions(std::ios::badbit);
  for (std::string line; std::getline(lines, line);) {
    result += '\n' + poppack::detail::printable(line);
  }
  return result;
}

}  // namespace

cl_program Program::get() const noexcept { return state_->program.get(); }

bool Program::isFromBinary() const noexcept { return state_->isFromBinary; }

std::string Program::buildLog(cl_device_id device) const {
  for (const Variant& variant : state_->variants) {
    if (variant.device != device) continue;
    return variant.compiled.answers.aboutBuild(CL_PROGRAM_BUILD_LOG).value_or(Answer()).text();
  }
  return state_->isFromBinary ? "" : logOf(get(), device);
}

void Program::capture() const noexcept {
  try {
    for (const Variant& variant : state_->variants) {
      if (compilesAtLaunch(loader(), variant.device)) {
        upgradeEntry(loader(), *state_->cache, variant, {});
      }
    }
  } catch (const std::exception& error) {
    logWarning(error.what());
  }
}

Program build(const cache::Cache& cache, cl_context context, const Code& code,
              const std::vector<cl_device_id>& devices) {
  if (code.source.empty() == code.il.empty()) {
    throw Error(ErrorCode::InvalidArgument, "a program needs either a source or IL");
  }
  ProgramState state{createProgram(loader(), context, code), false, chooseDevices(context, devices),
                     code};
  const bool someOnly = state.devices.size() < chooseDevices(context, {}).size();
  BuildOutcome outcome =
      buildThroughCache(loader(), cache, state.program.get(), state.devices,
                        std::make_shared<const Inputs>(Inputs{code, {}, someOnly}));
  if (outcome.status != CL_SUCCESS) {
    std::string message = "clBuildProgram gave " + describeStatus(outcome.status);
    for (cl_device_id device : state.devices) {
      message += printableLines(logOf(state.program.get(), device));
    }
    throw DriverError(outcome.status, message);
  }
  state.isFromBinary = outcome.fromBinaries != nullptr;
  if (state.isFromBinary) state.program = std::move(outcome.fromBinaries);
  state.variants = std::move(outcome.variants);
  state.cache = cache;
  return ProgramState::wrap(std::move(state));
}

Target targetOf(cl_device_id device) { return describeDevice(loader(), device); }

}  // namespace poppack::opencl
