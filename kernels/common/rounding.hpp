#pragma once

// The host's roundings to 16 bits: to nearest, ties to even. They have no branch, so that a loop
// over them is vectorized, and are always inlined, so that no copy built for AVX2 is shared with
// others.

#include <bit>
#include <cstdint>

namespace abba {

[[gnu::always_inline]] inline uint16_t f16_bits_of(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t size = bits & 0x7FFFFFFF;
  // The last place of 0.5 is that of a subnormal, so this sum rounds to one.
  const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7FF;
  const int32_t normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  const int32_t small = (size - std::bit_cast<int32_t>(0x1p-14F)) >> 31;  // all ones, or none
  const int32_t finite = (subnormal & small) | (normal & ~small);
  const int32_t limited = finite < 0x7C00 ? finite : 0x7C00;
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | limited | (size > 0x7F800000 ? 0x200 : 0));
}

[[gnu::always_inline]] inline uint16_t bf16_bits_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
  return static_cast<uint16_t>((bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC0U : rounded);
}

}  // namespace abba
