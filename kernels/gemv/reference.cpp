#include "kernels/gemv/reference.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/formats/formats.hpp"

namespace abba::reference {
namespace {

constexpr int kTensorStep = 16;

// A code fed to a tensor core as an fp16 subnormal costs its product up to 10 of the accumulator's
// 24 bits, counted from the step's largest |x|. The losses add up like a random walk; we allow four
// times its reach.
constexpr double kSubnormalLoss = 4 * 0x1p-14;

struct WeightRow {
  std::vector<double> values;
  // Kernels sum code * x, and apply the offset to the sum of x. These are the sizes of both parts.
  std::vector<double> sizes;
  std::vector<double> subnormal_scales;  // of each tensor step, where codes are subnormals
};

WeightRow weight_row(const Matrix& matrix, int row) {
  WeightRow weights;
  with_format(matrix.encoding, "weights.encoding", [&]<Computable F>(F) {
    for (int col = 0; col < matrix.cols; ++col) {
      const int64_t block = (int64_t{row} * matrix.cols + col) / F::kWeights;
      const auto [value, offset] = F::exact(matrix, block, col % F::kWeights);
      weights.values.push_back(value);
      weights.sizes.push_back(std::abs(value - offset) + std::abs(offset));
      if (F::kSubnormalCodes && col % kTensorStep == 0) weights.subnormal_scales.push_back(offset);
    }
  });
  return weights;
}

Bounded dot(const WeightRow& weights, const std::vector<double>& x) {
  double value = 0;
  double size = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    value += weights.values[i] * x[i];
    size += weights.sizes[i] * std::abs(x[i]);
  }
  double squared_losses = 0;
  for (size_t step = 0; step < weights.subnormal_scales.size(); ++step) {
    double largest = 0;
    for (int i = 0; i < kTensorStep; ++i) {
      largest = std::max(largest, std::abs(x[step * kTensorStep + i]));
    }
    const double loss = kSubnormalLoss * largest * weights.subnormal_scales[step];
    squared_losses += kTensorStep * loss * loss;
  }
  return {value, sum_roundoff(std::ssize(x)) * size + std::sqrt(squared_losses)};
}

Bounded gelu_tanh(Bounded x) {
  const Bounded gain = after_roundings(1, std::sqrt(2 / std::numbers::pi));
  const Bounded cubic = after_roundings(1, 0.044715);
  return 0.5 * x * (1 + tanh(gain * (x + cubic * x * x * x)));
}

Bounded activated(const Gemv& gemv, Bounded x) {
  switch (gemv.epilogue) {
    case Epilogue::soft_cap: return gemv.cap * tanh(x / gemv.cap);
    case Epilogue::silu_gate: return silu(x);
    case Epilogue::gelu_gate: return gelu_tanh(x);
    case Epilogue::none: break;
  }
  return x;
}

}  // namespace

Values result_of(const Gemv& gemv) {
  const int64_t outputs = gemv.weights.rows;
  std::vector<std::vector<double>> x(gemv.rows);
  for (int row = 0; row < gemv.rows; ++row) {
    x[row] = load<double>(row_of(gemv.x, row), gemv.weights.cols);
  }
  Values y(gemv.rows * outputs);
  for (int output = 0; output < outputs; ++output) {
    const WeightRow weights = weight_row(gemv.weights, output);
    const WeightRow up = gemv.gated() ? weight_row(gemv.up, output) : WeightRow{};
    for (int row = 0; row < gemv.rows; ++row) {
      const Bounded sum = dot(weights, x[row]);
      Bounded value = gemv.gate != nullptr
                          ? activated(gemv, double{gemv.gate[row * outputs + output]}) * sum
                          : activated(gemv, sum);
      if (gemv.gated()) value = value * dot(up, x[row]);
      y[row * outputs + output] = stored(gemv.y.type, value);
    }
  }
  return y;
}

}  // namespace abba::reference
