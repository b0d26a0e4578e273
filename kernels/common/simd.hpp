#pragma once

// The vectors of the CPU kernels. Their length is fixed at compile time, and with it the sum order.

#include <hwy/highway.h>

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/common/rounding.hpp"
#include "kernels/common/views.hpp"

namespace abba::cpu {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 8>;
using Words = hn::RebindToUnsigned<Floats>;
using Halves = hn::Rebind<uint16_t, Floats>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

// Below about this many multiply-adds, waking other threads costs more than it saves.
inline constexpr int64_t kParallelWork = 1 << 15;

inline Vector zeros() { return hn::Zero(Floats()); }
inline Vector splat(float value) { return hn::Set(Floats(), value); }
inline Vector load(const float* from) { return hn::LoadU(Floats(), from); }
inline void store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
inline float total(Vector value) { return hn::GetLane(hn::SumOfLanes(Floats(), value)); }

template <Scalar kType>
Vector widen(hn::Vec<Halves> bits) {
  if constexpr (kType == Scalar::f16) {
    return hn::PromoteTo(Floats(), hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits));
  } else {
    return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(Words(), bits)));
  }
}

template <Scalar kType>
Vector load_as(const void* array, int64_t index) {
  if constexpr (kType == Scalar::f32) {
    return load(static_cast<const float*>(array) + index);
  } else {
    return widen<kType>(hn::LoadU(Halves(), static_cast<const uint16_t*>(array) + index));
  }
}

// One 16-bit value in every lane.
template <Scalar kType>
Vector splat_as(const void* value) {
  uint16_t bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  return widen<kType>(hn::Set(Halves(), bits));
}

inline void load_row(Input row, int count, float* to) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    store(row.type == Scalar::f32   ? load_as<Scalar::f32>(row.data, i)
          : row.type == Scalar::f16 ? load_as<Scalar::f16>(row.data, i)
                                    : load_as<Scalar::bf16>(row.data, i),
          to + i);
  }
  for (; i < count; ++i) to[i] = load_scalar(row.data, row.type, i);
}

inline void store_row(const float* from, int count, Output row) {
  auto* halves = static_cast<uint16_t*>(row.data);
  if (row.type == Scalar::f32) {
    std::memmove(row.data, from, count * sizeof(float));
  } else if (row.type == Scalar::f16) {
    for (int i = 0; i < count; ++i) halves[i] = f16_bits_of(from[i]);
  } else {
    for (int i = 0; i < count; ++i) halves[i] = bf16_bits_of(from[i]);
  }
}

// Asks for a range of memory a line at a time, from inside a loop that has other work to do.
class Lookahead {
 public:
  Lookahead(const void* first, int64_t bytes)
      : next_(static_cast<const char*>(first)), end_(next_ + bytes) {}

  void advance() {
    if (next_ >= end_) return;
    __builtin_prefetch(next_, 0, 2);
    next_ += kLineBytes;
  }

 private:
  static constexpr int kLineBytes = 64;
  const char* next_;
  const char* end_;
};

// `count` is a multiple of 8.
inline float dot(const float* a, const float* b, int count) {
  Vector sum = zeros();
  for (int i = 0; i < count; i += kLanes) sum = hn::MulAdd(load(a + i), load(b + i), sum);
  return total(sum);
}

}  // namespace abba::cpu
