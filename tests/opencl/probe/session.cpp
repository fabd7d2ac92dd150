#include "session.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <functional>

namespace probe {
namespace {

using Query = std::function<cl_int(std::size_t, void*, std::size_t*)>;
using Show = std::function<std::string(const std::string& bytes)>;

std::string escaped(const std::string& bytes) {
  std::string text;
  for (const char c : bytes) {
    text += c >= ' ' && c <= '~' ? std::string(1, c) : '\\' + std::to_string(c & 0xff);
  }
  return text;
}

// PoCL's log names a temporary file, which is new each time.
std::string withoutFileNames(std::string log) {
  for (std::size_t begin = 0; (begin = log.find('/')) != std::string::npos;) {
    log.erase(begin, log.find(':', begin) - begin);
  }
  return escaped(log);
}

template <typename T>
Show each(const std::function<std::string(T)>& show) {
  return [show](const std::string& bytes) {
    std::string text;
    for (std::size_t at = 0; at + sizeof(T) <= bytes.size(); at += sizeof(T)) {
      T item{};
      std::memcpy(&item, bytes.data() + at, sizeof(T));
      text += show(item) + ' ';
    }
    return text;
  };
}

Show asNames(const std::map<const void*, std::string>& names) {
  return each<const void*>([&](const void* handle) {
    return names.contains(handle) ? names.at(handle) : "an unknown handle";
  });
}

// Asks for the size, for the value, and for the value with too little room.
void ask(const std::string& what, const Query& query, const Show& show = escaped) {
  std::size_t size = 0;
  if (const cl_int status = query(0, nullptr, &size); status != CL_SUCCESS) {
    return say(what, "status " + std::to_string(status));
  }
  std::string bytes(size, '\0');
  const cl_int status = query(size, bytes.data(), nullptr);
  const std::string shown = show(bytes);
  const cl_int cramped = size > 1 ? query(size - 1, bytes.data(), nullptr) : CL_SUCCESS;
  say(what, std::to_string(status) + ' ' + std::to_string(cramped) + ' ' + shown);
}

Query of(auto getInfo, auto... arguments) {
  return [=](std::size_t size, void* value, std::size_t* sizeReturned) {
    return getInfo(arguments..., size, value, sizeReturned);
  };
}

}  // namespace

void say(const std::string& what, const std::string& answer) {
  std::printf("%s: %s\n", what.c_str(), answer.c_str());
  std::fflush(stdout);
}

void say(const std::string& what, long long answer) { say(what, std::to_string(answer)); }

Session::Session() : devices(8) {
  cl_platform_id platform = nullptr;
  cl_uint count = 0;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices.data(), &count);
  devices.resize(count);
  context = clCreateContext(nullptr, count, devices.data(), nullptr, nullptr, nullptr);
  name(context, "the context");
  for (cl_uint i = 0; i < count; ++i) name(devices[i], "device " + std::to_string(i));
}

Session::~Session() { clReleaseContext(context); }

cl_program Session::create(const std::string& source) {
  // One piece with a length and one without.
  const std::size_t half = source.size() / 2;
  std::array pieces{source.c_str(), source.c_str() + half};
  const std::array<std::size_t, 2> lengths{half, 0};
  cl_program program =
      clCreateProgramWithSource(context, 2, pieces.data(), lengths.data(), nullptr);
  name(program, "the program");
  return program;
}

void Session::build(cl_program program, const char* options,
                    const std::vector<cl_device_id>& some) {
  say("clBuildProgram",
      clBuildProgram(program, static_cast<cl_uint>(some.size()),
                     some.empty() ? nullptr : some.data(), options, nullptr, nullptr));
}

cl_kernel Session::kernel(cl_program program, const char* name) {
  cl_int status = CL_SUCCESS;
  cl_kernel made = clCreateKernel(program, name, &status);
  say("clCreateKernel", status);
  return made;
}

int Session::run(cl_kernel kernel, std::size_t localSize, cl_device_id device,
                 std::size_t size) const {
  std::vector<int> values(size);
  const std::size_t bytes = size * sizeof(int);
  cl_command_queue queue =
      clCreateCommandQueue(context, device == nullptr ? devices.front() : device, 0, nullptr);
  cl_mem buffer = clCreateBuffer(context, 0, bytes, nullptr, nullptr);
  cl_int status = clSetKernelArg(kernel, 0, sizeof(void*), &buffer);
  if (status == CL_SUCCESS) {
    status = clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size,
                                    localSize == 0 ? nullptr : &localSize, 0, nullptr, nullptr);
  }
  if (status == CL_SUCCESS) {
    status =
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr);
  }
  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  return status == CL_SUCCESS ? values.back() : status;
}

int Session::runOnce(cl_program program, cl_device_id device) const {
  cl_int status = CL_SUCCESS;
  cl_kernel made = clCreateKernel(program, "fill", &status);
  if (made == nullptr) return status;
  const int result = run(made, 4, device);
  clReleaseKernel(made);
  return result;
}

void Session::describe(cl_program program) const {
  // Binaries are not reproducible.
  const Show presence = each<std::size_t>([](std::size_t size) { return size > 0 ? "yes" : "no"; });
  // One past the last is no query at all.
  for (cl_uint what = CL_PROGRAM_REFERENCE_COUNT; what <= CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT + 1;
       ++what) {
    if (what == CL_PROGRAM_BINARIES) continue;
    ask("program " + std::to_string(what), of(clGetProgramInfo, program, what),
        what == CL_PROGRAM_CONTEXT || what == CL_PROGRAM_DEVICES ? asNames(names_)
        : what == CL_PROGRAM_BINARY_SIZES                        ? presence
                                                                 : escaped);
  }
  for (cl_device_id device : devices) {
    for (cl_uint what = CL_PROGRAM_BUILD_STATUS;
         what <= CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE + 1; ++what) {
      ask("build " + std::to_string(what), of(clGetProgramBuildInfo, program, device, what),
          what == CL_PROGRAM_BUILD_LOG ? Show(withoutFileNames) : escaped);
    }
  }
}

void Session::describe(cl_kernel kernel) const {
  for (cl_uint what = CL_KERNEL_FUNCTION_NAME; what <= CL_KERNEL_ATTRIBUTES; ++what) {
    ask("kernel " + std::to_string(what), of(clGetKernelInfo, kernel, what),
        what == CL_KERNEL_CONTEXT || what == CL_KERNEL_PROGRAM ? asNames(names_) : escaped);
  }
  for (cl_uint what = CL_KERNEL_WORK_GROUP_SIZE; what <= CL_KERNEL_GLOBAL_WORK_SIZE; ++what) {
    ask("work group " + std::to_string(what),
        of(clGetKernelWorkGroupInfo, kernel, devices.front(), what));
  }
  cl_uint count = 0;
  clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  for (cl_uint index = 0; index <= count; ++index) {
    for (cl_uint what = CL_KERNEL_ARG_ADDRESS_QUALIFIER; what <= CL_KERNEL_ARG_NAME; ++what) {
      ask("argument " + std::to_string(what), of(clGetKernelArgInfo, kernel, index, what));
    }
  }
}

void Session::describeContext() const {
  ask("context references", of(clGetContextInfo, context, cl_uint{CL_CONTEXT_REFERENCE_COUNT}));
}

}  // namespace probe
