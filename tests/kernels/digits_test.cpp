// The CPU's `digits` GEMV loses no bit of x, also where seeded activations never reach.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "kernels/gemv/gemv.hpp"
#include "kernels/layout/relayout.hpp"

#ifdef __x86_64__

namespace abba {
namespace {

using HalfBits = std::vector<uint16_t>;
constexpr int kSide = kTernaryWeights;
constexpr uint16_t kHalfOne = 0x3C00;
constexpr uint16_t kHalfInfinity = 0x7C00;
constexpr uint16_t kHalfSign = 0x8000;

float scale_of_block(int block) { return static_cast<float>(1 << block); }

// The products of each row of x with a square matrix of `weight(row, col)` times the block's scale.
template <class Weight>
std::vector<float> digit_products(const HalfBits& x, const Weight& weight, int blocks = 1,
                                  int panels = 4) {
  const int side = blocks * kSide;
  std::vector<std::byte> canonical(int64_t{side} * blocks * kTernaryBytes);
  std::byte* block = canonical.data();
  for (int i = 0; i < side * blocks; ++i, block += kTernaryBytes) {
    store_scalar(block, Scalar::f16, 0, scale_of_block(i % blocks));
    for (int col = 0; col < kSide; ++col) {
      const int code = weight(i / blocks, i % blocks * kSide + col) + 1;
      block[2 + col / 4] |= static_cast<std::byte>(code << col % 4 * 2);
    }
  }
  std::vector<std::byte> relaid(canonical.size());
  const Matrix matrix{Encoding::pq2_0, Order::canonical, side, side, canonical.data()};
  std::vector<float> y(x.size());
  cpu::ternary_digits({.weights = cpu::relayout(matrix, Order::panels, relaid.data()),
                       .x = {x.data(), Scalar::f16, side},
                       .y = {y.data(), Scalar::f32, side},
                       .rows = static_cast<int>(x.size() / side)},
                      {}, panels);
  return y;
}

// A block of finite values of either sign, within `binades` exponents of one another.
HalfBits block_of_halves(std::mt19937& random, int binades) {
  const int least = std::uniform_int_distribution(0, 31 - binades)(random);
  std::uniform_int_distribution size(least << 10, ((least + binades) << 10) - 1);
  HalfBits x(kSide);
  for (uint16_t& bits : x) bits = static_cast<uint16_t>(size(random) | (random() & kHalfSign));
  return x;
}

float half_at(const HalfBits& x, int index) { return load_scalar(x.data(), Scalar::f16, index); }

RC_GTEST_PROP(Digits, KeepEveryValueWholeBesideAnyOthers, (uint32_t seed)) {
  std::mt19937 random(seed);
  constexpr int kBlocks = 3;
  HalfBits x;
  for (int block = 0; block < kBlocks; ++block) {
    // With short values, the lower digits are left out; with no bits, the whole block.
    const int dropped = random() % 5 == 0 ? 16 : std::uniform_int_distribution(0, 10)(random);
    for (const int bits : block_of_halves(random, std::uniform_int_distribution(1, 31)(random))) {
      x.push_back(static_cast<uint16_t>(bits >> dropped << dropped));
    }
  }
  const int weight = *rc::gen::element(-1, 1, 2);
  const auto diagonal = [&](int row, int col) { return row == col ? weight : 0; };
  const auto y = digit_products(x, diagonal, kBlocks, *rc::gen::element(2, 4));
  for (int i = 0; i < kBlocks * kSide; ++i) {
    RC_ASSERT(y[i] == static_cast<float>(weight) * scale_of_block(i / kSide) * half_at(x, i));
  }
}

RC_GTEST_PROP(Digits, RoundABlocksSumOnce, (uint32_t seed)) {
  std::mt19937 random(seed);
  const HalfBits x = block_of_halves(random, std::uniform_int_distribution(1, 15)(random));
  std::vector<double> sums(kSide);
  const auto y = digit_products(x, [&](int row, int col) {
    const int weight = std::uniform_int_distribution(-1, 2)(random);
    sums[row] += weight * double{half_at(x, col)};
    return weight;
  });
  for (int i = 0; i < kSide; ++i) RC_ASSERT(y[i] == static_cast<float>(sums[i]));
}

TEST(Digits, HoldTheLargestSumsOfEveryMantissa) {
  HalfBits x;
  for (uint16_t bits = kHalfInfinity - 1024; bits < kHalfInfinity; ++bits) {
    x.insert(x.end(), kSide, bits);
    x.insert(x.end(), kSide, bits | kHalfSign);
  }
  const auto y = digit_products(x, [](int row, int /*col*/) { return row % 4 - 1; });
  for (int i = 0; i < std::ssize(y); ++i) {
    ASSERT_EQ(y[i], static_cast<float>(kSide * (i % 4 - 1)) * half_at(x, i)) << i;
  }
}

TEST(Digits, GiveNanOnlyToTheRowThatIsNotFinite) {
  for (const int bits : {+kHalfInfinity, kHalfInfinity | kHalfSign, 0x7E00, 0xFE00}) {
    HalfBits x(size_t{3} * kSide, kHalfOne);
    x[77] = static_cast<uint16_t>(bits);
    std::fill_n(&x[kSide], kSide, 0);
    const auto y = digit_products(x, [](int /*row*/, int /*col*/) { return 1; });
    for (int i = 0; i < kSide; ++i) {
      ASSERT_THAT(y[i], testing::IsNan());
      ASSERT_EQ(y[kSide + i], 0);
      ASSERT_EQ(y[2 * kSide + i], kSide);
    }
  }
}

}  // namespace
}  // namespace abba

#endif
