#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <map>
#include <string>
#include <vector>

// A program that knows nothing of Poppack, and prints all that OpenCL tells it.
namespace probe {

void say(const std::string& what, const std::string& answer);
void say(const std::string& what, long long answer);

/// A context of all the devices. It prints handles by the names that they are given here.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  cl_program create(const std::string& source);
  /// For all the devices if `some` is empty.
  void build(cl_program program, const char* options, const std::vector<cl_device_id>& some = {});
  /// Null if it cannot be made.
  cl_kernel kernel(cl_program program, const char* name = "fill");
  /// The last number that a kernel writes to its one argument, or the failing call's status.
  int run(cl_kernel kernel, std::size_t localSize = 4, cl_device_id device = nullptr,
          std::size_t size = 16) const;
  /// Makes, runs and releases the kernel "fill".
  int runOnce(cl_program program, cl_device_id device = nullptr) const;

  /// Print every query's answer.
  void describe(cl_program program) const;
  void describe(cl_kernel kernel) const;
  void describeContext() const;

  void name(const void* handle, const std::string& name) { names_[handle] = name; }

  cl_context context = nullptr;
  std::vector<cl_device_id> devices;

 private:
  std::map<const void*, std::string> names_;
};

/// False if there is no scenario of that name.
bool playScenario(const std::string& name, Session& session);

}  // namespace probe
