// Scalar conversion, weight layouts, their fixtures, and seeded weights.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <cmath>
#include <set>

#include "kernels/common/random.hpp"
#include "kernels/fill/fill.hpp"
#include "kernels/layout/fixtures.hpp"
#include "kernels/layout/reference.hpp"
#include "kernels/layout/relayout.hpp"
#include "kernels/layout/tiles.hpp"
#include "variants/checks/cases.hpp"

namespace abba {
namespace {

using Bytes = std::vector<std::byte>;
using testing::HasSubstr;
using testing::Optional;

float value_of(Scalar type, int bits) {
  const auto half = static_cast<uint16_t>(bits);
  return load_scalar(&half, type, 0);
}

TEST(Scalars, DecodeKnownValues) {
  EXPECT_EQ(value_of(Scalar::f16, 0x3C00), 1);
  EXPECT_EQ(value_of(Scalar::f16, 0xFBFF), -65504);
  EXPECT_EQ(value_of(Scalar::f16, 0x0001), 0x1p-24F);
  EXPECT_EQ(value_of(Scalar::f16, 0x7C00), INFINITY);
  EXPECT_EQ(value_of(Scalar::bf16, 0xBFC0), -1.5F);
}

TEST(Scalars, RoundEveryTieToEvenAndAllElseToNearest) {
  for (const auto& [type, infinity] : {std::pair{Scalar::f16, 0x7C00}, {Scalar::bf16, 0x7F80}}) {
    for (int bits = 0; bits + 1 < infinity; ++bits) {
      const float low = value_of(type, bits);
      const float high = value_of(type, bits + 1);
      const float tie = low + (high - low) / 2;
      ASSERT_EQ(round_to(type, -low), -low);
      ASSERT_EQ(round_to(type, tie), bits % 2 == 0 ? low : high);
      ASSERT_EQ(round_to(type, std::nextafter(tie, low)), low);
      ASSERT_EQ(round_to(type, std::nextafter(tie, high)), high);
    }
    EXPECT_EQ(round_to(type, 3.4e38F), INFINITY);
    EXPECT_TRUE(std::isnan(round_to(type, std::bit_cast<float>(0x7F800001U))));
  }
  EXPECT_EQ(round_to(Scalar::f16, 65519.996F), 65504);
  EXPECT_EQ(round_to(Scalar::f16, 65520), INFINITY);
}

RC_GTEST_PROP(Scalars, StoreWithinTheRoundoffAtAnyAlignment, (uint64_t seed)) {
  const Scalar type = *rc::gen::element(Scalar::f32, Scalar::f16, Scalar::bf16);
  const float value = std::ldexp(2 + random_unit(seed, 0), *rc::gen::inRange(-12, 14));
  Bytes bytes(16);
  std::byte* array = bytes.data() + *rc::gen::inRange(0, 4);
  store_scalar(array, type, 1, value);
  RC_ASSERT(std::abs(load_scalar(array, type, 1) - value) <= unit_roundoff(type) * value);
  RC_ASSERT(load_scalar(array, type, 0) == 0 && load_scalar(array, type, 2) == 0);
}

Bytes random_bytes(const Matrix& shape, uint64_t seed) {
  Bytes bytes(storage_bytes(shape));
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(random_bits(seed, i));
  return bytes;
}

Bytes relaid(Matrix shape, Order from, Order to, const Bytes& bytes) {
  shape.order = to;
  Bytes result(storage_bytes(shape));
  shape.order = from;
  cpu::relayout(placed_at(shape, bytes.data()), to, result.data());
  return result;
}

RC_GTEST_PROP(Layouts, BlockMajorMovesWholeBlocksAndComesBack, (uint64_t seed)) {
  const Descriptor& descriptor = describe(*rc::gen::elementOf(fixture_encodings()));
  const int rows = *rc::gen::inRange(1, 20);
  const int blocks = *rc::gen::inRange(1, 9);
  const Matrix shape{descriptor.encoding, Order::canonical, rows,
                     blocks * descriptor.block_weights};
  const Bytes canonical = random_bytes(shape, seed);
  const Bytes moved = relaid(shape, Order::canonical, Order::block_major, canonical);
  const int64_t size = descriptor.block_bytes;
  for (int i = 0; i < rows * blocks; ++i) {
    const auto block = canonical.begin() + i * size;
    RC_ASSERT(
        std::equal(block, block + size, moved.begin() + (i % blocks * rows + i / blocks) * size));
  }
  RC_ASSERT(relaid(shape, Order::block_major, Order::canonical, moved) == canonical);
}

RC_GTEST_PROP(Layouts, TilesKeepEveryWeightAndComeBack, (uint64_t seed)) {
  const Encoding encoding =
      *rc::gen::suchThat(rc::gen::elementOf(checks::computable_encodings()), tile::exists_for);
  Matrix shape{encoding, Order::canonical, *rc::gen::inRange(1, 50),
               *rc::gen::inRange(1, 6) * describe(encoding).tile_weights};
  const Bytes canonical = random_bytes(shape, seed);
  const Bytes tiles = relaid(shape, Order::canonical, Order::tiles, canonical);
  shape.order = Order::tiles;
  RC_ASSERT(reference::untiled(placed_at(shape, tiles.data())) == canonical);
  RC_ASSERT(relaid(shape, Order::tiles, Order::canonical, tiles) == canonical);
}

RC_GTEST_PROP(Layouts, PanelsGiveEachRowALaneAndComeBack, (uint64_t seed)) {
  const int rows = *rc::gen::inRange(1, 50);
  const int blocks = *rc::gen::inRange(1, 6);
  const Matrix shape{Encoding::pq2_0, Order::canonical, rows, blocks * kTernaryWeights};
  const Bytes canonical = random_bytes(shape, seed);
  const Bytes panels = relaid(shape, Order::canonical, Order::panels, canonical);
  const int64_t row = *rc::gen::inRange(0, rows);
  const int64_t block = *rc::gen::inRange(0, blocks);
  const auto from = canonical.begin() + (row * blocks + block) * 34;
  const auto to = panels.begin() + (row / 16 * blocks + block) * 544;
  RC_ASSERT(std::equal(from, from + 2, to + 512 + row % 16 * 2));
  for (int64_t word = 0; word < 8; ++word) {
    RC_ASSERT(std::equal(from + 2 + 4 * word, from + 6 + 4 * word, to + word * 64 + row % 16 * 4));
  }
  RC_ASSERT(relaid(shape, Order::panels, Order::canonical, panels) == canonical);
}

// The references read weights through weight_at(), so it is held to bytes written out here.
TEST(Weights, DecodeAsTheirFormatsSay) {
  Bytes block(kTernaryBytes);
  store_scalar(block.data(), Scalar::f16, 0, 0.5F);
  block[3] = std::byte{0b11'10'01'00};
  const Matrix ternary{Encoding::pq2_0, Order::canonical, 1, kTernaryWeights, block.data()};
  for (int code = 0; code < 4; ++code) EXPECT_EQ(weight_at(ternary, 0, 4 + code), (code - 1) * 0.5);

  Bytes planes(kAffineBytes + 4);
  planes[4] = std::byte{0xF3};
  store_scalar(&planes[kAffineBytes], Scalar::bf16, 0, 0.25F);
  store_scalar(&planes[kAffineBytes], Scalar::bf16, 1, -1);
  const Matrix affine = placed_at({Encoding::affine4_bf16, {}, 1, kAffineWeights}, planes.data());
  EXPECT_EQ(weight_at(affine, 0, 8), -0.25);
  EXPECT_EQ(weight_at(affine, 0, 9), 2.75);
}

// The sums of (j + 1) * weight j are those of the gguf package's dequantize(), for the same bytes.
TEST(Weights, DecodeAsGgmlDoes) {
  const std::pair<Encoding, double> sums[] = {
      {Encoding::q4_0, -0.328774452},  {Encoding::q4_1, 2.71997738},
      {Encoding::q5_0, -0.0235319138}, {Encoding::q5_1, 5.72264957},
      {Encoding::q8_0, -4.76756573},   {Encoding::q2_k, -800109064},
      {Encoding::q3_k, 14824.126},     {Encoding::q4_k, 3490.50938},
      {Encoding::q5_k, 7515.41329},    {Encoding::q6_k, 67089.9926},
      {Encoding::iq4_nl, -4.69159126}, {Encoding::iq4_xs, 1562.48949},
      {Encoding::mxfp4, 972}};
  for (const auto& [encoding, expected] : sums) {
    const Descriptor& format = describe(encoding);
    Bytes block(format.block_bytes);
    for (size_t i = 0; i < block.size(); ++i)
      block[i] = static_cast<std::byte>((i * i * 37 + i * 101 + 130) % 251);
    const Matrix matrix{encoding, Order::canonical, 1, format.block_weights, block.data()};
    double sum = 0;
    for (int j = 0; j < matrix.cols; ++j) sum += (j + 1) * weight_at(matrix, 0, j);
    EXPECT_NEAR(sum, expected, 1e-6 * std::abs(expected)) << format.name;
  }
}

TEST(Weights, DecodeQ2_0AndFp8) {
  Bytes narrow(36);
  store_scalar(&narrow[18], Scalar::f16, 0, 0.5F);
  narrow[21] = std::byte{0b11'10'01'00};
  const Matrix ternary{Encoding::q2_0, Order::canonical, 1, 128, narrow.data()};
  for (int code = 0; code < 4; ++code)
    EXPECT_EQ(weight_at(ternary, 0, 68 + code), (code - 1) * 0.5);

  Bytes planes = {std::byte{0x7E}, std::byte{0x01}, std::byte{0xB8}, std::byte{0x08}};
  planes.resize(132);
  store_scalar(&planes[128], Scalar::f32, 0, 3);
  const Matrix fp8 = placed_at({Encoding::fp8_e4m3, {}, 1, 128}, planes.data());
  const double values[] = {448, 0x1p-9, -1, 0x1p-6};
  for (int j = 0; j < 4; ++j) EXPECT_EQ(weight_at(fp8, 0, j), 3 * values[j]);
}

TEST(Weights, AreFilledWithTheMeanAndDeviationAskedFor) {
  for (const Encoding encoding : checks::computable_encodings()) {
    const Matrix shape{encoding, Order::canonical, 1, 1 << 19};
    Bytes bytes(storage_bytes(shape));
    const Matrix matrix = placed_at(shape, bytes.data());
    cpu::fill(fill_of(matrix, 7, 0.5F), {});
    double sum = 0;
    double squares = 0;
    for (int col = 0; col < matrix.cols; ++col) {
      sum += weight_at(matrix, 0, col);
      squares += std::pow(weight_at(matrix, 0, col), 2);
    }
    EXPECT_NEAR(sum / matrix.cols, 0, 0.01) << describe(encoding).name;
    EXPECT_NEAR(std::sqrt(squares / matrix.cols), 0.5, 0.025) << describe(encoding).name;
  }
}

TEST(Fixtures, HaveTheGeometryOfEachEncoding) {
  std::set<std::string> found;
  for (const Encoding encoding : fixture_encodings()) {
    const size_t bytes = fixture(encoding, Order::block_major).size();
    found.insert(std::string(describe(encoding).name) + " " +
                 std::to_string(fixture_shape(encoding, Order::canonical).cols / kFixtureBlocks) +
                 "/" + std::to_string(bytes / kFixtureRows / kFixtureBlocks));
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre(
                         "q4_0 32/18", "q5_0 32/22", "q5_1 32/24", "q8_0 32/34", "q4_k 256/144",
                         "q5_k 256/176", "q6_k 256/210", "tq1_0 256/54", "tq2_0 256/66",
                         "pq2_0 128/34", "q2_0 64/18", "q4_1 32/20", "q2_k 256/84", "q3_k 256/110",
                         "iq4_nl 32/18", "iq4_xs 256/136", "mxfp4 32/17"));
  EXPECT_THROW(fixture(Encoding::f16, Order::canonical), std::invalid_argument);
  EXPECT_THROW(fixture(Encoding::pq2_0, Order::tiles), std::invalid_argument);
}

// Other repositories keep copies. These are the low bytes of SplitMix64's outputs from seed 0.
TEST(Fixtures, KeepTheirBytes) {
  const Bytes bytes = fixture(Encoding::q4_0, Order::canonical);
  EXPECT_EQ(Bytes(bytes.begin(), bytes.begin() + 3),
            (Bytes{std::byte{0xAF}, std::byte{0xF4}, std::byte{0x4F}}));
}

TEST(Fixtures, NameTheFirstMisplacedBlock) {
  for (const Encoding encoding : fixture_encodings()) {
    Bytes bytes = fixture(encoding, Order::canonical);
    EXPECT_EQ(disagreement(bytes, encoding, Order::canonical), std::nullopt);
    EXPECT_EQ(disagreement(bytes, encoding, Order::block_major),
              "place 1 should hold block 0 of row 1, and holds block 1 of row 0");
    bytes.back() ^= std::byte{1};
    EXPECT_THAT(
        disagreement(bytes, encoding, Order::canonical),
        Optional(HasSubstr("place 14 should hold block 2 of row 4, and holds bytes of no")));
    bytes.pop_back();
    EXPECT_THAT(disagreement(bytes, encoding, Order::canonical), Optional(HasSubstr("bytes, and")));
  }
}

}  // namespace
}  // namespace abba
