#pragma once

// Loads and stores of activations: 16 bytes at a time where the address allows, narrower where not,
// and the same values either way.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/common/launch.cuh"

namespace abba::cuda {

inline constexpr int kOctet = 8;

ABBA_PORTABLE bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % 16 == 0;
}

ABBA_PORTABLE bool rows_are_aligned(Input view) {
  return is_aligned(view.data) && view.stride * size_of(view.type) % 16 == 0;
}

__device__ inline float from_bits(uint32_t bits, Scalar type) {
  return type == Scalar::f16 ? __half2float(__ushort_as_half(static_cast<uint16_t>(bits)))
                             : __uint_as_float(bits << 16);
}

__device__ inline uint32_t to_bits(float value, Scalar type) {
  return type == Scalar::f16 ? __half_as_ushort(__float2half_rn(value))
                             : __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

__device__ inline float rounded(float value, Scalar type) {
  return type == Scalar::f32 ? value : from_bits(to_bits(value, type), type);
}

// An element as it lies in memory. Converting it later lets other loads start in the meantime.
__device__ inline uint32_t fetch_one(Input row, int64_t index) {
  return row.type == Scalar::f32 ? static_cast<const uint32_t*>(row.data)[index]
                                 : static_cast<const uint16_t*>(row.data)[index];
}

__device__ inline float unpack_one(uint32_t bits, Scalar type) {
  return type == Scalar::f32 ? __uint_as_float(bits) : from_bits(bits, type);
}

__device__ inline float load_one(Input row, int64_t index) {
  return unpack_one(fetch_one(row, index), row.type);
}

__device__ inline void store_one(Output row, int64_t index, float value) {
  if (row.type == Scalar::f32) {
    static_cast<float*>(row.data)[index] = value;
  } else {
    static_cast<uint16_t*>(row.data)[index] = static_cast<uint16_t>(to_bits(value, row.type));
  }
}

// The first `halves` 16-bit units at `at`, and zeros after them.
__device__ inline uint4 load_narrow(const void* at, int halves = kOctet) {
  const auto* from = static_cast<const uint16_t*>(at);
  uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < kOctet; ++i) {
    if (i < halves) words[i / 2] |= uint32_t{from[i]} << i % 2 * 16;
  }
  return {words[0], words[1], words[2], words[3]};
}

__device__ inline uint4 load_16_bytes(const void* at, int halves = kOctet) {
  if (halves >= kOctet && is_aligned(at)) return *static_cast<const uint4*>(at);
  return load_narrow(at, halves);
}

// Weights are read once, and no kernel writes them.
__device__ inline uint4 stream_16_bytes(const void* at) {
  uint4 value;
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(at));
  return value;
}

// The same address, which the compiler then cannot take apart, to keep a register for each part.
template <class T>
__device__ T* as_a_whole(T* address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

inline constexpr int kLineBytes = 128;

__device__ inline void prefetch_line(const void* at) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

__device__ inline uint32_t word_at(const uint4& words, int index) {
  return index == 0 ? words.x : index == 1 ? words.y : index == 2 ? words.z : words.w;
}

// Eight elements as they lie in memory; `high` is used by f32 alone.
struct RawOctet {
  uint4 low;
  uint4 high;
};

struct Octet {
  float values[kOctet];
  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

// Whether a row is whole, aligned octets, which need no test of their own.
ABBA_PORTABLE bool is_whole(Input view, int width) {
  return width % kOctet == 0 && rows_are_aligned(view);
}

// Elements from `col` on, with zeros from `width` on.
template <bool kWhole = false>
__device__ RawOctet fetch_octet(Input row, int col, int width) {
  RawOctet raw{};
  if (col >= width) return raw;
  const int halves = min(width - col, kOctet) * size_of(row.type) / 2;
  const auto* at = static_cast<const uint4*>(offset(row, col).data);
  raw.low = kWhole ? at[0] : load_16_bytes(at, halves);
  if (row.type == Scalar::f32) raw.high = kWhole ? at[1] : load_16_bytes(at + 1, halves - kOctet);
  return raw;
}

// These branch on the type once, not for each element: a norm's time is its instruction count.
__device__ inline Octet unpack(const RawOctet& raw, Scalar type) {
  Octet octet;
  if (type == Scalar::f32) {
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      octet[i] = __uint_as_float(word_at(i < 4 ? raw.low : raw.high, i % 4));
    }
  } else if (type == Scalar::f16) {
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      octet[i] = from_bits(word_at(raw.low, i / 2) >> i % 2 * 16, Scalar::f16);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      octet[i] = from_bits(word_at(raw.low, i / 2) >> i % 2 * 16, Scalar::bf16);
    }
  }
  return octet;
}

__device__ inline RawOctet pack(const Octet& octet, Scalar type) {
  const auto words = [&](auto word) { return uint4{word(0), word(1), word(2), word(3)}; };
  const auto bits = [](auto pair) { return reinterpret_cast<const uint32_t&>(pair); };
  if (type == Scalar::f32) {
    return {words([&](int i) { return __float_as_uint(octet[i]); }),
            words([&](int i) { return __float_as_uint(octet[4 + i]); })};
  }
  if (type == Scalar::f16) {
    return {words([&](int i) { return bits(__floats2half2_rn(octet[2 * i], octet[2 * i + 1])); })};
  }
  return {
      words([&](int i) { return bits(__floats2bfloat162_rn(octet[2 * i], octet[2 * i + 1])); })};
}

__device__ inline Octet rounded(const Octet& octet, Scalar type) {
  return type == Scalar::f32 ? octet : unpack(pack(octet, type), type);
}

__device__ inline Octet load_octet(Input row, int col, int width) {
  return unpack(fetch_octet(row, col, width), row.type);
}

template <bool kWhole = false>
__device__ void store_octet(Output row, int col, int width, const Octet& octet) {
  void* at = offset(row, col).data;
  if (!kWhole && (col + kOctet > width || !is_aligned(at))) {
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      if (col + i < width) store_one(row, col + i, octet[i]);
    }
    return;
  }
  const RawOctet raw = pack(octet, row.type);
  static_cast<uint4*>(at)[0] = raw.low;
  if (row.type == Scalar::f32) static_cast<uint4*>(at)[1] = raw.high;
}

}  // namespace abba::cuda
