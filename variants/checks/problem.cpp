#include "variants/checks/problem.hpp"

#include <algorithm>
#include <array>

#include "kernels/formats/formats.hpp"

namespace abba::checks {
namespace {

constexpr uint64_t kSeed = 0xABBA;
constexpr int kMatrixPeriod = 31;
constexpr std::array<float, kRowPeriod> kItemSizes = {1, 4, 1e-3F, 0.25F, 2, 0, 1};

// The standard deviation of a uniform 4-bit code.
constexpr float kNibbleDeviation = 4.6F;

}  // namespace

Problem::Problem(const Call& shape, int seed) : call_(shape), draws_(uint64_t(seed) << 32) {
  std::visit([this](auto& call) { build(*this, call); }, call_);
}

void Problem::arrange(const Arrangement& arrangement) {
  for (const auto& hook : hooks_) hook(arrangement);
}

void Problem::repeat(int& count, int period) {
  items_ = count;
  count = distinct_ = std::min(count, period);
  on_arrange([&count](const Arrangement& arrangement) { count = arrangement.items; });
}

void Problem::on_arrange(std::function<void(const Arrangement&)> hook) {
  hooks_.push_back(std::move(hook));
}

uint64_t Problem::next_bits() { return random_bits(kSeed, draws_++); }

Array& Problem::add(Array array, int64_t elements, std::function<void(std::byte*)> point) {
  const int items = array.per_item ? distinct_ : 1;
  array.alignment = size_of(array.type);
  array.bytes = elements * array.alignment;
  array.pattern.assign(items * array.bytes, poison_of(array.role));
  array.regions.resize(items);
  array.point = std::move(point);
  array.point(array.pattern.data());
  return arrays_.emplace_back(std::move(array));
}

void Problem::fill(Array& array, int64_t first, int64_t count, float deviation, float mean) {
  const uint64_t seed = next_bits();
  for (int64_t i = 0; i < count; ++i) array.set(first + i, mean + deviation * random_unit(seed, i));
}

void Problem::fill_rows(Array& array, int64_t width, int64_t stride, float deviation) {
  const int64_t tokens = array.elements() / stride;
  for (int64_t row = 0; row < distinct_ * tokens; ++row) {
    fill(array, row * stride, width, deviation * kItemSizes.at(row / tokens));
  }
}

void Problem::input(std::string name, Input& view, int64_t width, int tokens) {
  if (view.data == nullptr) return;
  fill_rows(each(std::move(name), view.data, Role::input, view.type, tokens * view.stride), width,
            view.stride);
}

Array& Problem::output(std::string name, Output& view, int tokens) {
  return each(std::move(name), view.data, Role::output, view.type, tokens * view.stride);
}

void Problem::weights(std::string name, const float*& field, int64_t count, float deviation,
                      float mean) {
  if (field == nullptr) return;
  fill(shared(std::move(name), field, Role::input, Scalar::f32, count), 0, count, deviation, mean);
}

int Problem::matrix(const std::string& name, Matrix& matrix, float deviation) {
  matrix.order = Order::canonical;
  const int period = std::min(matrix.rows, kMatrixPeriod);
  const Descriptor& format = describe(matrix.encoding);
  const auto plane = [&](const char* suffix, const std::byte*& field, int64_t bytes) -> Array& {
    const Scalar type = scalar_of(matrix.encoding);
    const int64_t period_bytes = bytes / matrix.rows * period;
    Array& array = shared(name + suffix, field, Role::input, type,
                          ceil_div<int64_t>(period_bytes, size_of(type)));
    array.pattern.resize(period_bytes);
    array.bytes = bytes;
    return array;
  };

  Array& data = plane("", matrix.data, data_bytes(matrix));
  const int64_t count = int64_t{period} * matrix.cols;
  if (is_dense(matrix.encoding)) {
    fill(data, 0, count, deviation);
    return period;
  }
  for (std::byte& codes : data.pattern) codes = static_cast<std::byte>(next_bits());
  if (is_affine(matrix.encoding)) {
    data.alignment = 4;
    const float scale = deviation / kNibbleDeviation;
    const int64_t groups = count / kAffineWeights;
    fill(plane(".scales", matrix.scales, scale_bytes(matrix)), 0, groups, scale / 4, scale);
    fill(plane(".biases", matrix.biases, scale_bytes(matrix)), 0, groups, scale, -7.5F * scale);
    return period;
  }
  if (format.block_bytes % 2 == 1) data.alignment = 1;
  if (format.scale_bytes > 0) plane(".scales", matrix.scales, scale_bytes(matrix)).alignment = 4;
  with_format(matrix.encoding, name, [&]<Quantized F>(F) {
    const uint64_t seed = next_bits();
    for (int64_t block = 0; block < count / F::kWeights; ++block) {
      F::seed_scales(matrix, block, deviation * random_unit(seed, block));
    }
  });
  return period;
}

void expect_rows(Array& array, const reference::Values& values, int64_t width, int64_t stride) {
  const int64_t tokens = array.elements() / stride;
  const int64_t rows = tokens * std::ssize(array.regions);
  const int64_t given = std::ssize(values) / rows;
  for (int64_t row = 0; row < rows; ++row) {
    const auto first = values.begin() + row * given;
    array.regions[row / tokens].push_back({row % tokens * stride, width, {first, first + given}});
  }
}

}  // namespace abba::checks
