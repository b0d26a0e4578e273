#pragma once

// How the tensor cores multiply each format's tiles. A chunk is 8 tiles along k, and every kernel
// that reads tiles has one sum order: each block's product, scaled; blocks in pairs; a chunk's
// pairs in order; then the chunks in order.

#include "kernels/gemv/block_sums.cuh"

namespace abba::cuda {

inline constexpr int kChunk = kMmaColumns;

// In both formats, code_sums() gives a block's sums of code * x, times a power of two, and
// add_scaled() turns a column's two into products and adds them to `pair` (upper, lower).

struct TernaryFormat : tile::Ternary {
  static constexpr Scalar kType = Scalar::f16;
  using X = uint4[4];
  using Scales = uint32_t;

  // Times 2^-24 for the upper row and 2^-22 for the lower: a masked code is an fp16 subnormal, so a
  // pair of weights costs one AND.
  __device__ static Sums code_sums(const uint4& codes, const X& x) {
    constexpr uint32_t kField = 0x00030003;
    Sums low;
    Sums high;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const uint32_t word = word_at(codes, j);
      const auto fields = [&](int bit) {
        return uint2{word & kField << bit, word >> 8 & kField << bit};
      };
      mma<kType>(low, fields(0), fields(2), first_half(x[j]));
      mma<kType>(high, fields(4), fields(6), second_half(x[j]));
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      low.upper[i] = fmaf(high.upper[i], 0x1p-4F, low.upper[i]);
      low.lower[i] = fmaf(high.lower[i], 0x1p-4F, low.lower[i]);
    }
    return low;
  }

  // The sum of x supplies the "- 1" of each code.
  __device__ static void add_scaled(float2& pair, float upper, float lower, float x_sum,
                                    Scales scales) {
    pair.x = fmaf(fmaf(upper, 0x1p24F, -x_sum), from_bits(scales, kType), pair.x);
    pair.y = fmaf(fmaf(lower, 0x1p22F, -x_sum), from_bits(scales >> 16, kType), pair.y);
  }
};

template <Scalar kScalar>
struct AffineFormat : tile::Affine {
  static constexpr Scalar kType = kScalar;
  using X = uint4[2];
  using Scales = uint2;
  static constexpr float kCodeUnit = kType == Scalar::f16 ? 0x1p-9F : 0x1p-6F;

  // Two codes, exactly, times kCodeUnit. A low byte is a whole number of the type's smallest value,
  // so either half of it needs a mask and a power of two, but no shift of its own.
  __device__ static uint32_t two_codes(uint32_t word, int i) {
    uint32_t value = word >> i / 2 * 8 & 0x000F000FU << i % 2 * 4;
    if constexpr (kType == Scalar::f16) {
      const uint32_t power = i % 2 == 0 ? 0x78007800 : 0x68006800;  // 2^15 or 2^11
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(value) : "r"(power), "r"(0x80008000));
    } else {
      const uint32_t power = i % 2 == 0 ? 0x7F007F00 : 0x7D007D00;  // 2^127 or 2^123
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(value) : "r"(power), "r"(0x80008000));
    }
    return value;
  }

  __device__ static Sums code_sums(const uint4& codes, const X& x) {
    Sums sums;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto four_codes = [&](int row) {
        const uint32_t word = word_at(codes, i / 2 * 2 + row);
        return uint2{two_codes(word, i % 2 * 2), two_codes(word, i % 2 * 2 + 1)};
      };
      mma<kType>(sums, four_codes(0), four_codes(1),
                 i % 2 == 0 ? first_half(x[i / 2]) : second_half(x[i / 2]));
    }
    return sums;
  }

  __device__ static void add_scaled(float2& pair, float upper, float lower, float x_sum,
                                    Scales scales) {
    pair.x = fmaf(x_sum, from_bits(scales.y, kType), pair.x);
    pair.y = fmaf(x_sum, from_bits(scales.y >> 16, kType), pair.y);
    pair.x = fmaf(upper * (1 / kCodeUnit), from_bits(scales.x, kType), pair.x);
    pair.y = fmaf(lower * (1 / kCodeUnit), from_bits(scales.x >> 16, kType), pair.y);
  }
};

// Calls `visit` with a value of the format of `encoding`.
template <class Visit>
auto with_format(Encoding encoding, const Visit& visit) {
  require(tile::exists_for(encoding), "weights.encoding", "is neither PQ2_0 nor affine");
  if (encoding == Encoding::pq2_0) return visit(TernaryFormat{});
  if (encoding == Encoding::affine4_f16) return visit(AffineFormat<Scalar::f16>{});
  return visit(AffineFormat<Scalar::bf16>{});
}

template <class Format>
inline constexpr int kChunkBytes = kChunk* Format::kBytes;

template <class Format>
ABBA_PORTABLE int chunk_count(const Gemv& gemv) {
  return ceil_div(gemv.weights.cols, kChunk * Format::kWeights);
}

template <class Format>
ABBA_PORTABLE int64_t tile_row_bytes(const Gemv& gemv) {
  return int64_t{gemv.weights.cols / Format::kWeights} * Format::kBytes;
}

// A chunk of which `count` tiles exist. The others have scale 0, and meet an x of zeros; in shared
// memory, where a whole chunk always has room, their codes are whatever lies there.
template <class Format, bool kShared>
struct Chunk {
  using Scales = typename Format::Scales;
  const std::byte* first;
  int count;

  __device__ uint4 codes(int block) const {
    const int index = kShared ? block : min(block, count - 1);
    const uint4* mine = reinterpret_cast<const uint4*>(first + index * Format::kBytes) + lane_id();
    return kShared ? *mine : stream_16_bytes(mine);
  }
  __device__ Scales scales(int block) const {
    const std::byte* at = first + block * Format::kBytes + tile::kCodeBytes;
    return block < count ? reinterpret_cast<const Scales*>(at)[lane_id() / 4] : Scales{};
  }
};

// With one row of x the mma's columns are a chunk's blocks. A lane supplies x of block lane / 4,
// and receives the sums of this block and the next.
__device__ inline int lane_block() { return lane_id() % 4 * 2; }

// Writes a chunk's 16 sums for one row of x. `codes(block)` gives this lane's codes.
template <class Format, class Codes>
__device__ void multiply_one_row(const Codes& codes, const typename Format::Scales (&scales)[2],
                                 const typename Format::X& x, const Sums& x_sums, float* out) {
  const int mine = lane_block();
  Sums kept;
#pragma unroll
  for (int block = 0; block < kChunk; ++block) {
    const Sums sums = Format::code_sums(codes(block), x);
    if (block / 2 * 2 == mine) {
      kept.upper[block % 2] = sums.upper[block % 2];
      kept.lower[block % 2] = sums.lower[block % 2];
    }
  }
  float2 pair = {};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    Format::add_scaled(pair, kept.upper[i], kept.lower[i], x_sums.upper[i], scales[i]);
  }
  float2 total = {};
#pragma unroll
  for (int i = 0; i < kChunk / 2; ++i) {
    total.x += __shfl_sync(kAllLanes, pair.x, i, 4);
    total.y += __shfl_sync(kAllLanes, pair.y, i, 4);
  }
  if (mine < 4) out[lane_id() / 4 + mine * 4] = mine == 0 ? total.x : total.y;
}

}  // namespace abba::cuda
