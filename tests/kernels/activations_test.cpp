// The CPU's vector SiLU has the bits of the scalar one, also where seeded activations never reach.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/common/activation.hpp"
#include "kernels/norm/norm.hpp"

namespace abba {
namespace {

constexpr int kGates = 8;

// With y and the weights at 1, and no eps, the gated norm is silu(z).
void expect_scalar_bits(const std::vector<float>& z) {
  const std::vector<float> ones(z.size(), 1);
  std::vector<float> out(z.size());
  cpu::gated_norm_serial({.rows = static_cast<int>(z.size() / kGates),
                          .heads = 1,
                          .head_dim = kGates,
                          .eps = 0,
                          .y = {ones.data(), Scalar::f32, kGates},
                          .z = {z.data(), Scalar::f32, kGates},
                          .weight = ones.data(),
                          .out = {out.data(), Scalar::f32, kGates}},
                         {});
  for (size_t i = 0; i < z.size(); ++i) {
    const float wanted = silu(z[i]);
    if (std::isnan(wanted) && std::isnan(out[i])) continue;
    ASSERT_EQ(std::bit_cast<uint32_t>(out[i]), std::bit_cast<uint32_t>(wanted)) << "at " << z[i];
  }
}

template <class Draw>
std::vector<float> many_floats(Draw draw) {
  std::mt19937 random(1);
  std::vector<float> values(size_t{kMaxRows} * kGates);
  for (float& value : values) value = draw(random);
  return values;
}

TEST(VectorSilu, AgreesWhereTheExponentialEnds) {
  expect_scalar_bits({-87, -88.7F, -88.8F, -104, -105, -200, -1e10F, -3e38F});
  expect_scalar_bits({87, 104, 1e10F, 3e38F, -0.0F, INFINITY, -INFINITY, NAN});
}

// There are enough of them to meet values that expf rounds the wrong way.
TEST(VectorSilu, AgreesOnTypicalValues) {
  expect_scalar_bits(many_floats(std::normal_distribution<float>(0, 4)));
}

TEST(VectorSilu, AgreesOnAnyBits) {
  expect_scalar_bits(many_floats(
      [](std::mt19937& random) { return std::bit_cast<float>(static_cast<uint32_t>(random())); }));
}

}  // namespace
}  // namespace abba
