#include <fstream>
#include <iostream>
#include <sstream>

#include "session.hpp"

// opencl_probe SCENARIO
// opencl_probe gpu                                succeeds if the first device is a GPU
// opencl_probe source|il FILE OPTIONS [SIZE...]    prints what the kernel "fill" writes
// opencl_probe specialised FILE OPTIONS           the same for IL with a specialisation constant
// opencl_probe binary FILE OPTIONS                prints the binary, and creates no kernel
// A SIZE is a local size, or "/" and a global size, for which the driver chooses the local one.
int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  probe::Session session;
  if (words == std::vector<std::string>{"gpu"}) {
    cl_device_type type = 0;
    clGetDeviceInfo(session.devices.at(0), CL_DEVICE_TYPE, sizeof type, &type, nullptr);
    return (type & CL_DEVICE_TYPE_GPU) != 0 ? 0 : 1;
  }
  if (words.size() < 3) return words.size() == 1 && probe::playScenario(words[0], session) ? 0 : 2;

  const std::string code = (std::ostringstream() << std::ifstream(words[1]).rdbuf()).str();
  cl_program program =
      words[0] == "il" || words[0] == "specialised"
          ? clCreateProgramWithIL(session.context, code.data(), code.size(), nullptr)
          : session.create(code);
  if (words[0] == "specialised") clSetProgramSpecializationConstant(program, 0, sizeof argc, &argc);
  if (clBuildProgram(program, 0, nullptr, words[2].c_str(), nullptr, nullptr) != CL_SUCCESS) {
    return 1;
  }
  if (words[0] == "binary") {
    std::size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
    std::string binary(size, '\0');
    char* place = binary.data();
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof place, &place, nullptr);
    std::cout << binary;
    return clReleaseProgram(program);
  }
  cl_kernel kernel = clCreateKernel(program, "fill", nullptr);
  if (words.size() == 3) std::cout << session.run(kernel) << '\n';
  for (std::size_t i = 3; i < words.size(); ++i) {
    const std::size_t size = std::stoul(words[i].substr(words[i].starts_with('/') ? 1 : 0));
    std::cout << (words[i].starts_with('/') ? session.run(kernel, 0, nullptr, size)
                                            : session.run(kernel, size))
              << '\n';
  }
  clReleaseKernel(kernel);
  clReleaseProgram(program);
}
