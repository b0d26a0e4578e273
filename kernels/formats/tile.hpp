#pragma once

// Quantized weights in tensor-core order. A tile is one block of each of 16 rows: their codes, then
// their scales. Tiles lie [row / 16][block]; rows past the matrix's last are zeros.
//
// Lane l of a warp reads words 4l to 4l + 3 of every 128 in one load. They hold octets (8 columns)
// l mod 4, l mod 4 + 4, ... of rows l/4 and l/4 + 8, placed so that few instructions leave two
// neighbouring columns in the halves of an mma register.
//
// A format's Tile derives from Shape, and says where things go:
//
//   word_of(row, octet), bit_of(row, col)   a code, whose bit may lie in a later word
//   scale_of(row, plane)                    16 bits of the row's scales, counted after the codes
//
// The format's codes_at(matrix, block) and scale_at(matrix, block, plane) say where they come from.
//
// Under ABBA_CUDA_KERNELS its file also defines cuda::TileProduct<encoding>, which multiplies a
// tile:
//
//   code_sums(codes, x)                            each row's sum of code * x, times a power of two
//   add_scaled(pair, upper, lower, x_sum, scales)  turns a column's two sums into products, and
//   adds
//                                                  them to `pair`

#include "kernels/formats/format.hpp"

#ifdef ABBA_CUDA_KERNELS
#include "kernels/common/mma.cuh"
#endif

namespace abba::tile {

inline constexpr int kRows = 16;
inline constexpr int kLoadBytes = 512;  // 16 for each lane

template <int kBlockWeights, int kCodeBits, int kScalePlanes>
struct Shape {
  static constexpr int kWeights = kBlockWeights;
  static constexpr int kBits = kCodeBits;
  static constexpr int kPlanes = kScalePlanes;
  static constexpr int kCodeBytes = kRows * kWeights * kBits / 8;
  static constexpr int kLoads = kCodeBytes / kLoadBytes;
  static constexpr int kBytes = kCodeBytes + 2 * kRows * kPlanes;
  static_assert(kCodeBytes % kLoadBytes == 0);
};

}  // namespace abba::tile

#ifdef ABBA_CUDA_KERNELS

namespace abba::cuda {

template <Encoding>
struct TileProduct;

// What a TileProduct derives from: one lane's part of a tile, and of a block of x.
template <class F>
struct TileOperands : F::Tile {
  static constexpr Scalar kType = F::kType;
  static constexpr bool kTakesGroupSums = F::kKind == EncodingKind::affine;
  static constexpr int kXLoads = F::kWeights / (4 * kOctet);

  using X = uint4[kXLoads];
  struct Codes {
    uint4 loads[F::Tile::kLoads];
    __device__ uint32_t operator[](int word) const { return word_at(loads[word / 4], word % 4); }
  };
  // Each word has the upper row's 16 bits of one plane, and then the lower row's.
  struct alignas(4 * F::Tile::kPlanes) Scales {
    uint32_t planes[F::Tile::kPlanes];
    __device__ float upper(int plane) const { return from_bits(planes[plane], kType); }
    __device__ float lower(int plane) const { return from_bits(planes[plane] >> 16, kType); }
  };
};

}  // namespace abba::cuda

#endif
