// Multiplies two matrices with CLBlast and checks the product. Knows nothing of Poppack.

#include <clblast_c.h>

#include <vector>

#include "device.hpp"

int main() {
  constexpr std::size_t kSize = 256;
  std::vector<float> a(kSize * kSize);
  std::vector<float> b(kSize * kSize);
  std::vector<float> product(kSize * kSize);
  // Small whole numbers, so that the product is exact.
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] = static_cast<float>(i % 7);
    b[i] = static_cast<float>(i % 5);
  }

  Device device;
  cl_mem out = device.upload(product);
  require(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, kSize, kSize,
                       kSize, 1, device.upload(a), 0, kSize, device.upload(b), 0, kSize, 0, out, 0,
                       kSize, &device.queue, nullptr),
          "CLBlastSgemm");
  device.download(out, product);
  device.printTimeSoFar();

  for (std::size_t at = 0; at < product.size(); ++at) {
    float expected = 0;
    for (std::size_t k = 0; k < kSize; ++k) {
      expected += a[at / kSize * kSize + k] * b[k * kSize + at % kSize];
    }
    require(product[at] == expected ? 0 : 1, "the check of the product");
  }
  std::puts("right");
}
