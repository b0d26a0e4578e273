#pragma once

// Q6_K: the nibbles of 256 codes q, then their top two bits; a signed byte s for each 16 weights;
// then an fp16 d. Weight j is (q[j] - 32) * s * d.

#include "kernels/formats/packed.hpp"
#include "kernels/formats/q8_0.hpp"
#include "kernels/formats/split_tile.hpp"

namespace abba {

template <>
struct Format<Encoding::q6_k> : PackedBlocks<Encoding::q6_k, 256, 210, 4, 2> {
  static constexpr char kName[] = "q6_k";
  static constexpr int kGgufType = 14;
  static constexpr int kGroup = 16;
  static constexpr int kZeroCode = 32;
  static constexpr int kScalesAt = 192;
  static constexpr int kPlaneOfD = 8;
  using Tile = tile::Split<2, kGroup, kPlaneOfD + 1>;

  ABBA_PORTABLE static constexpr int code_bit(int j) {
    return 8 * (j / 128 * 64 + j % 64) + j / 64 % 2 * 4;
  }
  ABBA_PORTABLE static constexpr int high_bit(int j) { return run_bit(128, 2, j); }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int j) {
    const auto small = static_cast<int8_t>(scale_at(matrix, block, 0)[j / kGroup]);
    return {scale(matrix, block, kPlaneOfD) * static_cast<float>(small)};
  }

  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    constexpr float kDeviation = 1365;
    put_value<kType>(scale_at(matrix, block, kPlaneOfD), deviation / kDeviation);
  }
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::q6_k> : SplitProduct<Format<Encoding::q6_k>> {
  using Scales = FloatScales<kGroups>;

  // Lanes 0 and 1 have the first group, and lanes 2 and 3 the second. They trade half of it.
  __device__ static void arrange(X& x) {
    const bool second = (lane_id() & 2) != 0;
    uint4& mine = x[0];
    const uint32_t low = __shfl_xor_sync(kAllLanes, second ? mine.x : mine.z, 2);
    const uint32_t high = __shfl_xor_sync(kAllLanes, second ? mine.y : mine.w, 2);
    mine = second ? uint4{low, high, mine.z, mine.w} : uint4{mine.x, mine.y, low, high};
  }

  __device__ static void scales_of(Scales (&scales)[2], const std::byte* tiles, int first,
                                   int count) {
    using F = Format<Encoding::q6_k>;
    const uint32_t* planes = scale_piece<uint32_t>(tiles, first);
    const uint32_t both = first < count ? planes[F::kPlaneOfD] : 0;
    const float2 d = {from_bits(both, kType), from_bits(both >> 16, kType)};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const uint32_t small = first < count ? planes[first % kSpan + i] : 0;
      const auto value = [&](int byte) { return code_value<Format<Encoding::q8_0>>(small, byte); };
      scales[i] = {{{value(0) * d.x, value(2) * d.y}, {value(1) * d.x, value(3) * d.y}}};
    }
  }
};

#endif

}  // namespace abba
