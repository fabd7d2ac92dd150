// Transforms a wave with clFFT and checks its spectrum. Knows nothing of Poppack.

#include <clFFT.h>

#include <complex>
#include <numbers>
#include <vector>

#include "device.hpp"

#ifdef __SANITIZE_ADDRESS__
// clFFT deletes its plans' parts through the wrong type.
extern "C" const char* __asan_default_options() { return "new_delete_type_mismatch=0"; }
#endif

int main() {
  constexpr std::size_t kSize = 1024;
  constexpr std::size_t kFrequency = 37;
  std::vector<std::complex<float>> values(kSize);
  for (std::size_t i = 0; i < kSize; ++i) {
    const float turns = static_cast<float>(i * kFrequency % kSize) / kSize;
    values[i] = std::polar(1.0F, 2 * std::numbers::pi_v<float> * turns);
  }

  Device device;
  cl_mem buffer = device.upload(values);
  clfftSetupData setup;
  clfftPlanHandle plan = 0;
  require(clfftInitSetupData(&setup), "clfftInitSetupData");
  require(clfftSetup(&setup), "clfftSetup");
  require(clfftCreateDefaultPlan(&plan, device.context, CLFFT_1D, &kSize),
          "clfftCreateDefaultPlan");
  require(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &device.queue, 0, nullptr, nullptr, &buffer,
                                nullptr, nullptr),
          "clfftEnqueueTransform");
  device.download(buffer, values);
  device.printTimeSoFar();

  for (std::size_t i = 0; i < kSize; ++i) {
    const float expected = i == kFrequency ? kSize : 0;
    require(std::abs(values[i] - expected) < 0.01F ? 0 : 1, "the check of the spectrum");
  }
  clfftDestroyPlan(&plan);
  clfftTeardown();
  std::puts("right");
}
