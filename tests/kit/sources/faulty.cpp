// Defines an operator wrongly, in the way that the variable FAULT names.
#include <allwheel/schema.h>

const char* kernel_level() { return ""; }

static const bool defined = [] {
  const std::string fault = std::getenv("FAULT");
  const auto nothing = [](allwheel::Context&) {};
  allwheel::Schema schema("faulty");
  if (fault != "no inference") schema.infer_shape(nothing);
  if (fault != "no kernel") schema.kernel(nothing);
  if (fault == "twice") allwheel::Schema("faulty");
  if (fault == "engine") schema.attribute("engine", "npu");
  return true;
}();
