// The operators of a small neural network, in float32. One source serves every CPU level.
#include <allwheel/cpu.h>
#include <allwheel/gemm.h>
#include <allwheel/schema.h>

using allwheel::Call;
using allwheel::Context;
using allwheel::Shape;
namespace simd = allwheel::simd;

const char* kernel_level() { return allwheel::compiled_level(); }

namespace {

constexpr auto float32 = allwheel::DType::float32;

const float* in(const Context& op, const char* name) { return op.input(name).data<float>(); }
float* out(Context& op) { return op.output("Out").mutable_data<float>(); }

void shaped_like_x(Context& op) { op.set_output("Out", op.input("X").shape(), float32); }

void infer_product(Context& op, const char* left, const char* right) {
  const auto &a = op.input(left), &b = op.input(right);
  op.require(a.ndim() == 2 && b.ndim() == 2, {left, right}, "both must be matrices");
  op.require(a.dim(1) == b.dim(0), {left, right}, "the first needs as many columns as the second has rows");
  op.set_output("Out", {a.dim(0), b.dim(1)}, float32);
}

void multiply(Context& op, const char* left, const char* right, const simd::Epilogue& epilogue) {
  const auto &a = op.input(left), &b = op.input(right);
  simd::gemm(a.dim(0), b.dim(1), a.dim(1), a.data<float>(), b.data<float>(), out(op), epilogue);
}

void add(const float* x, const float* y, float* sums, std::int64_t size) {
  simd::transform([](simd::Floats a, simd::Floats b) { return a + b; }, size, sums, x, y);
}

simd::Activation activation_of(const Context& op) {
  const auto name = op.attribute<std::string>("activation");
  if (name == "relu") return simd::Activation::relu;
  if (name == "sigmoid") return simd::Activation::sigmoid;
  if (name == "softmax") return simd::Activation::softmax;
  op.require(name == "identity", {}, "the activation must be identity, relu, sigmoid or softmax");
  return simd::Activation::identity;
}

}  // namespace

ALLWHEEL_OPERATOR(mul)
    .doc("The matrix product of X and Y.")
    .input("X", float32)
    .input("Y", float32)
    .output("Out")
    .infer_shape([](Context& op) { infer_product(op, "X", "Y"); })
    .kernel([](Context& op) { multiply(op, "X", "Y", {}); });

ALLWHEEL_OPERATOR(add)
    .doc("X + Y, of one shape.")
    .input("X", float32)
    .input("Y", float32)
    .output("Out")
    .infer_shape([](Context& op) {
      op.require(op.input("X").shape() == op.input("Y").shape(), {"X", "Y"}, "they must be equal");
      shaped_like_x(op);
    })
    .kernel([](Context& op) { add(in(op, "X"), in(op, "Y"), out(op), op.input("X").size()); });

ALLWHEEL_OPERATOR(rowwise_add)
    .doc("Adds the vector B to each row of the matrix X.")
    .input("X", float32)
    .input("B", float32)
    .output("Out")
    .infer_shape([](Context& op) {
      const auto& x = op.input("X");
      op.require(x.ndim() == 2 && op.input("B").shape() == Shape{x.dim(1)}, {"X", "B"},
                 "X must be a matrix and B as long as its rows");
      shaped_like_x(op);
    })
    .kernel([](Context& op) {
      const auto size = op.input("X").size(), length = op.input("B").size();
      const float *x = in(op, "X"), *b = in(op, "B");
      float* sums = out(op);
      for (std::int64_t at = 0; at < size; at += length) add(x + at, b, sums + at, length);
    });

ALLWHEEL_OPERATOR(sigmoid)
    .doc("1 / (1 + exp(-X)).")
    .input("X", float32)
    .output("Out")
    .infer_shape(shaped_like_x)
    .kernel([](Context& op) { simd::sigmoid(in(op, "X"), out(op), op.input("X").size()); });

ALLWHEEL_OPERATOR(relu)
    .doc("max(X, 0).")
    .input("X", float32)
    .output("Out")
    .infer_shape(shaped_like_x)
    .kernel([](Context& op) { simd::relu(in(op, "X"), out(op), op.input("X").size()); });

ALLWHEEL_OPERATOR(softmax)
    .doc("The softmax along X's last axis.")
    .input("X", float32)
    .output("Out")
    .infer_shape([](Context& op) {
      op.require(op.input("X").ndim() > 0, {"X"}, "it needs an axis");
      shaped_like_x(op);
    })
    .kernel([](Context& op) {
      const auto size = op.input("X").size(), length = op.input("X").dim(-1);
      const float* x = in(op, "X");
      float* shares = out(op);
      for (std::int64_t at = 0; at < size; at += length) simd::softmax(x + at, shares + at, length);
    });

ALLWHEEL_OPERATOR(gemm)
    .doc("activation(alpha * A @ B + beta * C). C is one row, or has the product's shape.")
    .input("A", float32)
    .input("B", float32)
    .optional_input("C", float32)
    .output("Out")
    .attribute("alpha", 1.0)
    .attribute("beta", 1.0)
    .attribute("activation", "identity")
    .infer_shape([](Context& op) {
      activation_of(op);
      infer_product(op, "A", "B");
      if (!op.has_input("C")) return;
      const auto &c = op.input("C").shape(), &product = op.output("Out").shape();
      op.require(c == product || c == Shape{product[1]}, {"A", "B", "C"},
                 "C must have the shape of the product or of one of its rows");
    })
    .kernel([](Context& op) {
      simd::Epilogue epilogue{op.attribute<float>("alpha"), op.attribute<float>("beta")};
      epilogue.activation = activation_of(op);
      if (op.has_input("C")) {
        epilogue.c = in(op, "C");
        epilogue.c_row_stride = op.input("C").ndim() == 2 ? op.input("C").dim(1) : 0;
      }
      multiply(op, "A", "B", epilogue);
    });

ALLWHEEL_OPERATOR(fc)
    .doc("A fully connected layer: activation(X @ W + B). The activation is identity, or an operator from X to Out.")
    .input("X", float32)
    .input("W", float32)
    .optional_input("B", float32)
    .output("Out")
    .attribute("activation", "identity")
    .group([](const Call& fc) {
      const std::string result = fc.outputs.at("Out"), activation = fc.attribute<std::string>("activation");
      std::vector<Call> calls = {{"mul", {{"X", fc.inputs.at("X")}, {"Y", fc.inputs.at("W")}}, {}, {}}};
      // Names the last result so far, and hands it to one more operator.
      const auto then = [&](const std::string& type, allwheel::ByName<std::string> inputs) {
        inputs["X"] = calls.back().outputs["Out"] = result + "@" + calls.back().type;
        calls.push_back({type, inputs, {}, {}});
      };
      if (fc.inputs.count("B")) then("rowwise_add", {{"B", fc.inputs.at("B")}});
      if (activation != "identity") then(activation, {});
      calls.back().outputs["Out"] = result;
      return calls;
    });
