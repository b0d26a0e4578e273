#pragma once

// A block format's weights as fp32 vectors, a run of four at a time.
//
// A run's codes are gathered into one vector of bytes. Each byte then becomes the low half of a
// bf16, which a shift or a mask makes an fp32: that takes fewer operations than converting
// integers. The vectors come out in another order than the columns, and x is arranged to meet them.

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/common/simd.hpp"
#include "kernels/formats/formats.hpp"
#include "kernels/gemv/slots.hpp"

namespace abba::cpu {

inline constexpr int kLineBytes = 64;
inline constexpr int kRunVectors = 4;
inline constexpr int kRun = kRunVectors * kLanes;
using Run = std::array<Vector, kRunVectors>;

// Q8_0 scales each block's sum. The other block formats scale each weight, so that a product with
// many rows has one multiply-add for each.
template <class F>
concept ScalesSums = F::kEncoding == Encoding::q8_0;
template <class F>
concept ScalesWeights = F::kKind == EncodingKind::block && !ScalesSums<F>;
template <class F>
concept Arranged = ScalesWeights<F> && !F::kFloatCodes;

// Puts a run of x into the order of such a format's weights.
inline void arrange_run(Vector* x) {
  constexpr int kApart = kLanes / 4;  // the vectors from a pair's first to its second
  constexpr int kNext = 3 - kApart;   // and to the next pair
  const Run run{hn::ConcatEven(Floats(), x[kApart], x[0]), hn::ConcatOdd(Floats(), x[kApart], x[0]),
                hn::ConcatEven(Floats(), x[3], x[kNext]), hn::ConcatOdd(Floats(), x[3], x[kNext])};
  std::ranges::copy(run, x);
}

// The matrix that begins at a slot's row.
template <class F>
Matrix row_of_slot(const Gemv& gemv, int slot) {
  const Matrix& matrix = slot_matrix(gemv, slot);
  const int64_t before =
      int64_t{clamped_index(gemv, slot, matrix.rows)} * (matrix.cols / F::kWeights);
  return {.data = F::block_at(matrix, before), .scales = matrix.scales + before * F::kScaleBytes};
}

// Calls visit.operator()<j>() for the first weight j of each run of a block.
template <class F, class Visit>
void for_each_run(const Visit& visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (visit.template operator()<kIndex * kRun>(), ...);
  }
  (std::make_integer_sequence<int, F::kWeights / kRun>());
}

using Signed = hn::RebindToSigned<Floats>;

inline hn::Vec<Signed> widened_bytes_at(const std::byte* bytes) {
  return hn::PromoteTo(
      Signed(), hn::LoadU(hn::Rebind<int8_t, Floats>(), reinterpret_cast<const int8_t*>(bytes)));
}
inline Vector signed_bytes_at(const std::byte* bytes) {
  return hn::ConvertTo(Floats(), widened_bytes_at(bytes));
}

using Bytes = hn::Repartition<uint8_t, Floats>;
using Codes = hn::Vec<Bytes>;

inline Codes each_byte(int value) { return hn::Set(Bytes(), static_cast<uint8_t>(value)); }

// The kBits bits from bit kFirst on of each of a run's consecutive bytes, moved to bit kTo.
template <int kBits, int kFirst, int kTo = 0>
Codes fields_of_bytes(const uint8_t* block) {
  auto words = hn::BitCast(Words(), hn::LoadU(Bytes(), block + kFirst / 8));
  if constexpr (kFirst % 8 > kTo) words = hn::ShiftRight<kFirst % 8 - kTo>(words);
  if constexpr (kFirst % 8 < kTo) words = hn::ShiftLeft<kTo - kFirst % 8>(words);
  return hn::And(hn::BitCast(Bytes(), words), each_byte(((1 << kBits) - 1) << kTo));
}

// The low bits of the codes of the run from weight kJ on.
template <class F, int kJ>
Codes low_bits(const uint8_t* block) {
  constexpr int kFirst = F::code_bit(kJ);
  if constexpr (F::code_bit(kJ + 1) - kFirst == 2) {
    auto words =
        hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<uint8_t, Floats>(), block + kFirst / 8));
    words = hn::Or(words, hn::ShiftLeft<12>(words));
    return hn::And(hn::BitCast(Bytes(), hn::Or(words, hn::ShiftLeft<6>(words))), each_byte(3));
  } else if constexpr (F::code_bit(kJ + kRun - 1) - kFirst == 8 * (kRun - 1)) {
    return fields_of_bytes<F::kLowBits, kFirst>(block);
  } else {
    static_assert(F::code_bit(kJ + 16) - kFirst == 4, "the low nibbles of 16 bytes, then the high");
    static constexpr uint32_t kShifts[] = {0, 0, 0, 0, 4, 4, 4, 4};
    const auto twice = hn::BitCast(Words(), hn::LoadDup128(Bytes(), block + kFirst / 8));
    return hn::And(hn::BitCast(Bytes(), twice >> hn::LoadU(Words(), kShifts)), each_byte(15));
  }
}

// The rest of their bits, in their place.
template <class F, int kJ>
Codes high_bits(const std::byte* block) {
  constexpr int kFirst = F::high_bit(kJ);
  if constexpr (F::high_bit(kJ + 1) - kFirst == 8) {
    return fields_of_bytes<F::kHighBits, kFirst, F::kLowBits>(
        reinterpret_cast<const uint8_t*>(block));
  } else {
    static_assert(F::high_bit(kJ + 1) - kFirst == 1, "one bit of each code, side by side");
    using Octets = hn::Repartition<uint64_t, Floats>;
    static constexpr uint64_t kByteOf[] = {0, kEachByte, 2 * kEachByte, 3 * kEachByte};
    const Codes bytes = hn::TableLookupBytes(
        hn::BitCast(Bytes(), hn::Set(Words(), word_at<uint32_t>(block + kFirst / 8))),
        hn::BitCast(Bytes(), hn::LoadU(Octets(), kByteOf)));
    const Codes bit = hn::BitCast(Bytes(), hn::Set(Octets(), 0x8040201008040201));
    return hn::IfThenElseZero(hn::TestBit(bytes, bit), each_byte(1 << F::kLowBits));
  }
}

template <ScalesWeights F>
class Unpacker {
  static constexpr int kGroups = F::kWeights / F::kGroup;
  // Codes with neither a zero nor a bias pick from 16 levels.
  static constexpr bool kLevels = F::kLowBits == 4 && F::kZeroCode == 0 && !F::kHasBias;
  // A byte below this is the mantissa of the bf16 that is this plus the byte.
  static constexpr int kBase = 128;
  static constexpr int kHighByteOfBase = 0x43;
  static constexpr bool kHasOffset = !kLevels && !F::kFloatCodes;

 public:
  // A weight is fma(kBase + code, scale, offset). The offset is exact where there is no bias, and
  // with one is rounded once, by about 2^-17 of the scale.
  struct Block {
    const std::byte* bytes;
    alignas(sizeof(Vector)) float scales[kGroups];
    float offsets[kGroups];
  };

  Unpacker() {
    for (int code = 0; kLevels && code < 16; ++code) {
      const uint16_t bits = bf16_bits_of(static_cast<int8_t>(F::levels(code)));
      low_of_level_[code] = static_cast<uint8_t>(bits);
      high_of_level_[code] = static_cast<uint8_t>(bits >> 8);
    }
  }

  static void open(const Matrix& row, int64_t index, Block& block) {
    block.bytes = F::block_at(row, index);
    if constexpr (kHalfScales) return;
    if constexpr (F::kHasBias && kGroups == 8) {
      open_minima(block);
    } else if constexpr (F::kEncoding == Encoding::q6_k) {
      const Vector d = splat_as<F::kType>(F::scale_at(row, index, F::kPlaneOfD));
      for (int i = 0; i < kGroups; i += kLanes) {
        store(hn::Mul(signed_bytes_at(block.bytes + F::kScalesAt + i), d), block.scales + i);
      }
    } else if constexpr (F::kEncoding == Encoding::q2_k) {
      for (int i = 0; i < kGroups; i += kLanes) {
        const auto both = widened_bytes_at(block.bytes + i);
        const auto nibble = [](auto words) {
          return hn::ConvertTo(Floats(), hn::And(words, hn::Set(Signed(), 15)));
        };
        put_groups(block, i, nibble(both), nibble(hn::ShiftRight<4>(both)));
      }
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < kGroups; ++i) {
        const auto [scale, bias] = F::scaling(row, index, i * F::kGroup);
        block.scales[i] = scale;
        if (F::kHasBias) block.offsets[i] = std::fma(scale, float{-kBase}, bias);
      }
    }
    // From memory a value is broadcast for nothing, where a register's would take a shuffle.
    asm("" : "+m"(block.scales), "+m"(block.offsets));
  }

  // The weights from kJ on.
  template <int kJ>
  Run run(const Block& block) const {
    Run weights = values<kJ>(block.bytes);
    const Vector scale = scale_of<kJ>(block);
    for (Vector& weight : weights) {
      weight = kHasOffset ? hn::MulAdd(weight, scale, offset_of<kJ>(block, scale))
                          : hn::Mul(weight, scale);
    }
    return weights;
  }

 private:
  // Whether a block begins with its one scale, and any bias, as 16-bit values.
  static constexpr bool kHalfScales = kGroups == 1 && F::kScaleBytes == 0 && F::kBytes % 2 == 0;

  // A vector of groups from `first` on, whose weights are q * s * d - m * e.
  static void put_groups(Block& block, int first, Vector s, Vector m) {
    const Vector scale = hn::Mul(s, splat_as<F::kType>(block.bytes + F::kScalesAt));
    const Vector minimum = hn::Mul(m, splat_as<F::kType>(block.bytes + F::kScalesAt + 2));
    store(scale, block.scales + first);
    store(hn::MulSub(scale, splat(-kBase), minimum), block.offsets + first);
  }

  // Of Q4_K and Q5_K.
  static void open_minima(Block& block) {
    const auto word = [&](int index) { return word_at<uint32_t>(block.bytes + 4 + 4 * index); };
    const auto eight = [](uint32_t first, uint32_t second) {
      return four_small_scales(first, second, false) |
             uint64_t{four_small_scales(first, second, true)} << 32;
    };
    const uint64_t small[] = {eight(word(0), word(2)), eight(word(1), word(2) >> 4)};
    const auto* bytes = reinterpret_cast<const std::byte*>(small);
    for (int i = 0; i < kGroups; i += kLanes) {
      put_groups(block, i, signed_bytes_at(bytes + i), signed_bytes_at(bytes + kGroups + i));
    }
  }

  // Each 128 bits of a run's vectors have 16 of its weights, and so may have a group of their own.
  template <int kJ>
  static Vector by_group(const float* values) {
    const Vector first = splat(values[kJ / F::kGroup]);
    if constexpr (F::kGroup >= kRun) return first;
    return hn::ConcatUpperLower(Floats(), splat(values[(kJ + kRun - 1) / F::kGroup]), first);
  }

  template <int kJ>
  static Vector scale_of(const Block& block) {
    return kHalfScales ? splat_as<F::kType>(block.bytes) : by_group<kJ>(block.scales);
  }

  template <int kJ>
  static Vector offset_of(const Block& block, Vector scale) {
    if constexpr (!F::kHasBias) return hn::Mul(scale, splat(-kBase - F::kZeroCode));
    return kHalfScales ? hn::MulAdd(scale, splat(-kBase), splat_as<F::kType>(block.bytes + 2))
                       : by_group<kJ>(block.offsets);
  }

  template <int kJ>
  requires(F::kFloatCodes) Run values(const std::byte* bytes)
  const {
    Run run;
    for (int i = 0; i < kRunVectors; ++i) {
      const auto* at = reinterpret_cast<const int8_t*>(bytes) + kJ + int64_t{i} * kLanes;
      const auto wide =
          hn::PromoteTo(hn::RebindToSigned<Halves>(), hn::LoadU(hn::Rebind<int8_t, Floats>(), at));
      const auto shifted = hn::BitCast(Halves(), hn::ShiftLeft<7>(wide));
      run[i] = widen<Scalar::f16>(hn::And(shifted, hn::Set(Halves(), 0xBF80)));
    }
    return run;
  }

  template <int kJ>
  requires(!F::kFloatCodes) Run values(const std::byte* bytes)
  const {
    Codes low = low_bits<F, kJ>(reinterpret_cast<const uint8_t*>(bytes));
    if constexpr (F::kHighBits > 0) low = hn::Or(low, high_bits<F, kJ>(bytes));
    Codes high = each_byte(kHighByteOfBase);
    if constexpr (kLevels) {
      high = hn::TableLookupBytes(hn::LoadDup128(Bytes(), high_of_level_), low);
      low = hn::TableLookupBytes(hn::LoadDup128(Bytes(), low_of_level_), low);
    }
    const auto first = hn::BitCast(Words(), hn::InterleaveLower(Bytes(), low, high));
    const auto second = hn::BitCast(Words(), hn::InterleaveUpper(Bytes(), low, high));
    const auto even = [](auto pairs) { return hn::BitCast(Floats(), hn::ShiftLeft<16>(pairs)); };
    const auto odd = [](auto pairs) {
      return hn::BitCast(Floats(), hn::And(pairs, hn::Set(Words(), 0xFFFF0000)));
    };
    return {even(first), odd(first), even(second), odd(second)};
  }

  // The bytes of each level as a bf16.
  alignas(16) uint8_t low_of_level_[16] = {};
  alignas(16) uint8_t high_of_level_[16] = {};
};

// Whole runs of x in fp32, and in the weights' order if that is `arranged`.
inline void stage_columns(Input x, int count, bool arranged, Vector* to) {
  load_row(x, count, reinterpret_cast<float*>(to));
  for (int col = 0; arranged && col < count; col += kRun) arrange_run(to + col / kLanes);
}

}  // namespace abba::cpu
