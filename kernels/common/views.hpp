#pragma once

// What every operation's arguments are made of. Pointers are in the memory of the device that runs
// the kernel; a check reads none of them.

#include <cstdint>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace abba {

// Weights that the next GEMV reads, from their start. They are 16-byte aligned.
struct NextWeights {
  const void* data = nullptr;
  int64_t bytes = 0;
};

// Where a kernel is launched. CPU kernels ignore it, and have finished when they return.
struct Queue {
  void* stream = nullptr;  // a cudaStream_t
  // Programmatic dependent launch (sm_90 on). A kernel then reads its weights and its recurrent
  // state while earlier kernels still run, so those kernels must not write them.
  bool overlap = false;
  // Every kernel asks for the most shared memory that an SM has, at the cost of its L1. Then no SM
  // has to drain before the blocks of an overlapped kernel can join it.
  bool max_shared = false;
  // Optional. A kernel may bring some of them into the L2 while the memory would stand idle.
  NextWeights next = {};
};

// Rows of activations, `stride` elements apart, aligned to their element at least.
struct Input {
  const void* data = nullptr;
  Scalar type = Scalar::f32;
  int64_t stride = 0;
};

struct Output {
  void* data = nullptr;
  Scalar type = Scalar::f32;
  int64_t stride = 0;

  ABBA_PORTABLE operator Input() const { return {data, type, stride}; }
};

// The same rows, starting `elements` further on.
ABBA_PORTABLE Input offset(Input view, int64_t elements) {
  return {static_cast<const char*>(view.data) + elements * size_of(view.type), view.type,
          view.stride};
}

ABBA_PORTABLE Output offset(Output view, int64_t elements) {
  return {static_cast<char*>(view.data) + elements * size_of(view.type), view.type, view.stride};
}

ABBA_PORTABLE Input row_of(Input view, int row) { return offset(view, row * view.stride); }
ABBA_PORTABLE Output row_of(Output view, int row) { return offset(view, row * view.stride); }

// The most rows of one call: CUDA's limit on a grid's second and third dimension.
inline constexpr int kMaxRows = 65535;

// Checks that `view` can hold `rows` rows of `width` elements.
void check_rows(Input view, int rows, int64_t width, std::string_view field);

}  // namespace abba
