// An ordinary extension: no intrinsics, no dispatch, and no knowledge of Allwheel.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace py = pybind11;

static std::uint64_t hamming(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) throw py::value_error("the lengths differ");
  std::uint64_t distance = 0;
  const std::size_t words = a.size() / 8;
  for (std::size_t i = 0; i < words; ++i) {
    std::uint64_t x, y;
    std::memcpy(&x, a.data() + 8 * i, 8);
    std::memcpy(&y, b.data() + 8 * i, 8);
    distance += __builtin_popcountll(x ^ y);
  }
  for (std::size_t i = 8 * words; i < a.size(); ++i) distance += __builtin_popcount((a[i] ^ b[i]) & 0xff);
  return distance;
}

static void polynomial(const py::buffer& values, const std::vector<float>& coefficients) {
  const py::buffer_info view = values.request(true);
  if (view.format != "f" || view.ndim != 1 || view.strides[0] != sizeof(float)) {
    throw py::type_error("expected a flat array of float32");
  }
  constexpr py::ssize_t block = 256;
  for (py::ssize_t start = 0; start < view.size; start += block) {
    float* x = static_cast<float*>(view.ptr) + start;
    const py::ssize_t count = std::min(block, view.size - start);
    float sums[block] = {};
    for (const float coefficient : coefficients) {
      for (py::ssize_t i = 0; i < count; ++i) sums[i] = sums[i] * x[i] + coefficient;
    }
    std::copy_n(sums, count, x);
  }
}

PYBIND11_MODULE(brisk, m) {
  m.def("hamming", &hamming, "The number of bits in which two byte strings differ.");
  m.def("polynomial", &polynomial, "Replaces each float by the polynomial's value there; highest power first.");
}
