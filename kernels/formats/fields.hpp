#pragma once

// Reading and writing a block's fields, on the host and on the device alike. Blocks of an even
// size are aligned to two bytes.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/common/scalar.hpp"

#if defined(__F16C__) && !defined(__CUDACC__)
#include <immintrin.h>
#endif

namespace abba {

ABBA_PORTABLE float float_of_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// A little-endian word, aligned to a Unit.
template <class Word, class Unit = uint16_t>
ABBA_PORTABLE Word word_at(const std::byte* at) {
  Word word = 0;
#ifdef __CUDA_ARCH__
  for (int i = 0; i < static_cast<int>(sizeof word / sizeof(Unit)); ++i) {
    word |= static_cast<Word>(reinterpret_cast<const Unit*>(at)[i]) << 8 * sizeof(Unit) * i;
  }
#else
  memcpy(&word, at, sizeof word);
#endif
  return word;
}

// `count` bits from bit `first` on, which lie in one byte.
ABBA_PORTABLE int bits_at(const std::byte* at, unsigned first, int count) {
  return static_cast<int>(at[first / 8]) >> first % 8 & ((1 << count) - 1);
}

// Sets such bits, which are zeros.
ABBA_PORTABLE void put_bits(std::byte* at, unsigned first, int bits) {
  at[first / 8] = static_cast<std::byte>(static_cast<int>(at[first / 8]) | bits << first % 8);
}

template <Scalar kType>
ABBA_PORTABLE float half_of_bits(uint16_t bits) {
  if (kType == Scalar::bf16) return float_of_bits(uint32_t{bits} << 16);
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#elif defined(__F16C__) && !defined(__CUDACC__)
  return _cvtsh_ss(bits);
#else
  return load_scalar(&bits, kType, 0);
#endif
}

// A 16-bit floating-point value.
template <Scalar kType>
ABBA_PORTABLE float half_at(const std::byte* at) {
  return half_of_bits<kType>(word_at<uint16_t>(at));
}

// Rounds to nearest, ties to even. A Matrix is a view for reading, so its pointers are const even
// while it is being made.
template <Scalar kType>
ABBA_PORTABLE void put_value(const std::byte* at, float value) {
  auto* to = const_cast<std::byte*>(at);
#ifdef __CUDA_ARCH__
  if constexpr (kType == Scalar::f32) {
    *reinterpret_cast<float*>(to) = value;
  } else if constexpr (kType == Scalar::f16) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(*reinterpret_cast<uint16_t*>(to)) : "f"(value));
  } else {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(*reinterpret_cast<uint16_t*>(to)) : "f"(value));
  }
#else
  store_scalar(to, kType, 0, value);
#endif
}

}  // namespace abba
