#include <fstream>
#include <iostream>
#include <sstream>

#include "session.hpp"

// opencl_probe SCENARIO
// opencl_probe source|il FILE OPTIONS [LOCAL_SIZE...]    prints what the kernel "fill" writes
int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  probe::Session session;
  if (words.size() < 3) return words.size() == 1 && probe::playScenario(words[0], session) ? 0 : 2;

  const std::string code = (std::ostringstream() << std::ifstream(words[1]).rdbuf()).str();
  cl_program program =
      words[0] == "il" ? clCreateProgramWithIL(session.context, code.data(), code.size(), nullptr)
                       : session.create(code);
  if (clBuildProgram(program, 0, nullptr, words[2].c_str(), nullptr, nullptr) != CL_SUCCESS) {
    return 1;
  }
  cl_kernel kernel = clCreateKernel(program, "fill", nullptr);
  if (words.size() == 3) std::cout << session.run(kernel) << '\n';
  for (std::size_t i = 3; i < words.size(); ++i) {
    std::cout << session.run(kernel, std::stoul(words[i])) << '\n';
  }
  clReleaseKernel(kernel);
  clReleaseProgram(program);
}
