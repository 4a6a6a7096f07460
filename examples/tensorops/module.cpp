#include <allwheel/cpu.h>
#include <allwheel/operators.h>

const char* kernel_level();

PYBIND11_MODULE(tensorops, m) {
  m.doc() = "Matrix products and activations, for every CPU level.";
  allwheel::bind_operators(m);
  m.def("compiled_level", &kernel_level, "The level that the running kernels were compiled for.");
  m.def("cpu_features", &allwheel::cpu_features);
}
