#pragma once

// Under ABBA_CUDA_KERNELS, the file of a format with tiles defines cuda::TileProduct<encoding>. It
// multiplies a block, which has one or more groups of columns that share their scales:
//
//   fragment(codes, step)        the mma's weights for the `step`th 16 columns: the codes exactly,
//                                times a power of two
//   add_scaled(pair, upper, lower, x_sum, scales, group)
//                                turns the sums of code * x of one mma column into products, and
//                                adds them to `pair`
//
// and whatever else of TileOperands does not suit it.

#include "kernels/formats/tile.hpp"

#ifdef ABBA_CUDA_KERNELS

#include "kernels/common/mma.cuh"

namespace abba::cuda {

template <Encoding>
struct TileProduct;

struct Fragment {
  uint2 upper;
  uint2 lower;
};

// Four bytes as fp16, less `kZero`, exactly: each becomes the low byte of 1,024.
template <int kZero>
__device__ uint2 bytes_as_halves(uint32_t bytes) {
  constexpr Scalar kType = Scalar::f16;
  constexpr uint32_t kHighBytes = 0x64646464;
  constexpr uint32_t kOffset = (0xE400 + kZero) * 0x10001U;  // -(1,024 + kZero)
  return {fma_pair<kType>(__byte_perm(bytes, kHighBytes, 0x4140), kOnes<kType>, kOffset),
          fma_pair<kType>(__byte_perm(bytes, kHighBytes, 0x4342), kOnes<kType>, kOffset)};
}

// One lane's part of a block of weights, and of x.
template <class F>
struct TileOperands {
  using Layout = typename F::Tile;
  using Product = TileProduct<F::kEncoding>;

  static constexpr Scalar kType = F::kType;
  static constexpr int kWeights = Layout::kBlock;
  static constexpr int kSpan = Layout::kWeights / kWeights;  // blocks in a tile
  static constexpr int kBytes = Layout::kBytes / kSpan;
  static constexpr int kGroups = (kWeights + F::kGroup - 1) / F::kGroup;
  static constexpr int kGroupSteps = kWeights / kGroups / 16;
  static constexpr int kXLoads = kWeights / (4 * kOctet);
  static constexpr bool kNeedsXSums = F::kHasBias || F::kSubnormalCodes;
  // If it is not 0, odd steps are summed apart from even ones, and then added to them times this.
  static constexpr float kOddStepUnit = 0;
  static constexpr bool kTakesGroupSums = F::kKind == EncodingKind::affine;

  using X = uint4[kXLoads];
  struct Codes {
    uint4 words;
    uint32_t high;
    __device__ uint32_t operator[](int word) const { return word_at(words, word); }
  };
  struct alignas(4 * kGroups * (F::kHasBias ? 2 : 1)) Scales {
    uint32_t planes[kGroups * (F::kHasBias ? 2 : 1)];
    __device__ float upper(int plane) const { return from_bits(planes[plane], kType); }
    __device__ float lower(int plane) const { return from_bits(planes[plane] >> 16, kType); }
  };

  // Those of a block of the tiles from `tiles` on.
  template <bool kShared>
  __device__ static Codes codes_of(const std::byte* tiles, unsigned block) {
    const std::byte* tile = tiles + block / kSpan * Layout::kBytes;
    const std::byte* piece = tile + block % kSpan * tile::kPairs * Layout::kCodePiece;
    Codes codes = {};
    if constexpr (Layout::kCodePiece == 4 * sizeof(uint4)) {
      const uint4* mine = reinterpret_cast<const uint4*>(piece) + lane_id();
      codes.words = kShared ? *mine : stream_16_bytes(mine);
    } else {
      const uint2 mine = reinterpret_cast<const uint2*>(piece)[lane_id()];
      codes.words = {mine.x, mine.y};
    }
    if constexpr (Layout::kHighBits > 0) {
      constexpr unsigned kSharing = 2 / Layout::kHighBits;  // blocks in a word
      const auto* high = reinterpret_cast<const uint32_t*>(tile + tile::kPairs * Layout::kHighAt);
      codes.high = high[block % kSpan / kSharing * kWarp + lane_id()] >> block % kSharing * 4;
    }
    return codes;
  }

  // The scales of this lane's pair of rows, in the tile that has `block`.
  template <class T>
  __device__ static const T* scale_piece(const std::byte* tiles, unsigned block) {
    return reinterpret_cast<const T*>(tiles + block / kSpan * Layout::kBytes + Layout::kCodeBytes +
                                      lane_id() / 4 * Layout::kScalePiece);
  }

  // Those of the even block `first` and the next. From block `count` on they are zeros.
  __device__ static void scales_of(Scales (&scales)[2], const std::byte* tiles, int first,
                                   int count) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      scales[i] = first + i < count ? *scale_piece<Scales>(tiles, first + i) : Scales{};
    }
  }

  // Moves x among a column's lanes, if the codes do not lie as octets do.
  __device__ static void arrange(X& /*x*/) {}

  // Each row's sum of code * x over a group.
  __device__ static Sums code_sums(const Codes& codes, const X& x, int group) {
    constexpr bool kApart = Product::kOddStepUnit != 0;
    Sums sums;
    Sums odd;
#pragma unroll
    for (int i = 0; i < kGroupSteps; ++i) {
      const int step = group * kGroupSteps + i;
      const Fragment weights = Product::fragment(codes, step);
      mma<kType>(kApart && i % 2 == 1 ? odd : sums, weights.upper, weights.lower,
                 step % 2 == 0 ? first_half(x[step / 2]) : second_half(x[step / 2]));
    }
    if (kApart) add_odd_steps(sums, odd);
    return sums;
  }

  __device__ static void add_odd_steps(Sums& sums, const Sums& odd) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      sums.upper[i] = fmaf(odd.upper[i], Product::kOddStepUnit, sums.upper[i]);
      sums.lower[i] = fmaf(odd.lower[i], Product::kOddStepUnit, sums.lower[i]);
    }
  }

  template <class BlockScales>
  __device__ static void add_scaled(float2& pair, float upper, float lower, float /*x_sum*/,
                                    const BlockScales& scales, int group) {
    pair.x = fmaf(upper, scales.upper(group), pair.x);
    pair.y = fmaf(lower, scales.lower(group), pair.y);
  }
};

// Scales that have been worked out in fp32.
template <int kCount>
struct FloatScales {
  float2 values[kCount];
  __device__ float upper(int plane) const { return values[plane].x; }
  __device__ float lower(int plane) const { return values[plane].y; }
};

}  // namespace abba::cuda

#endif
