// A function, a class and operators in one file.
#include <allwheel/operators.h>

#include <atomic>
#include <chrono>
#include <thread>

using allwheel::Context;
using allwheel::DType;
using allwheel::Tensor;

static Tensor scale(const Tensor& x, float k) {
  auto y = Tensor::empty<float>(x.shape());
  const float* in = x.data<float>();
  float* out = y.mutable_data<float>();
  for (std::int64_t i = 0; i < x.size(); ++i) out[i] = k * in[i];
  return y;
}

class RunningSum {
 public:
  double add(const Tensor& x) {
    for (std::int64_t i = 0; i < x.size(); ++i) sum_ += x.data<float>()[i];
    return sum_;
  }

 private:
  double sum_ = 0;
};

static void like_x(Context& op) { op.set_output("Out", op.input("X").shape(), op.input("X").dtype()); }

ALLWHEEL_OPERATOR(scale)
    .doc("factor * X")
    .input("X", DType::float32)
    .output("Out")
    .attribute("factor", 1.0)
    .infer_shape(like_x)
    .kernel([](Context& op) { op.output("Out") = scale(op.input("X"), op.attribute<float>("factor")); });

// These give wrong results on purpose, so that a test can tell which kernel ran.
template <int mark>
static void fill(Context& op) {
  std::fill_n(op.output("Out").mutable_data<float>(), op.output("Out").size(), mark);
}

ALLWHEEL_OPERATOR(relu).input("X").output("Out").infer_shape(like_x).kernel(fill<7>).kernel("npu", fill<8>);
ALLWHEEL_OPERATOR(other_relu).input("X").output("Out").infer_shape(like_x).kernel(fill<9>);
ALLWHEEL_OPERATOR(mul).input("X").input("Y").output("Out").infer_shape(like_x).kernel(fill<5>);
ALLWHEEL_OPERATOR(forgetful).input("X").output("Out").infer_shape([](Context&) {}).kernel(fill<0>);

ALLWHEEL_OPERATOR(echo)
    .output("Out")
    .output("Sizes")
    .attribute("flag", false)
    .attribute("count", 1)
    .attribute("text", "")
    .attribute("shape", allwheel::Shape{2})
    .infer_shape([](Context& op) {
      op.set_output("Out", op.attribute<allwheel::Shape>("shape"), DType::uint8);
      const auto length = static_cast<std::int64_t>(op.attribute<std::string>("text").size());
      op.set_output("Sizes", {op.attribute<bool>("flag"), op.attribute<int>("count"), length}, DType::uint8);
    })
    .kernel([](Context&) { throw std::runtime_error("the kernel's own words"); });

// Stops in its kernel until Python answers, which Python can do only if the GIL is free.
static std::atomic<bool> waiting;

ALLWHEEL_OPERATOR(wait).input("X").output("Out").infer_shape(like_x).kernel([](Context& op) {
  waiting = true;
  for (int turn = 0; waiting; ++turn) {
    if (turn == 30000) throw std::runtime_error("nobody answered");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  op.output("Out") = scale(op.input("X"), 1);
});

PYBIND11_MODULE(example, m) {
  m.def("scale", &scale);
  pybind11::class_<RunningSum>(m, "RunningSum").def(pybind11::init<>()).def("add", &RunningSum::add);
  allwheel::bind_operators(m);
  m.def("is_waiting", [] { return waiting.load(); });
  m.def("answer", [] { return waiting.exchange(false); });
}
