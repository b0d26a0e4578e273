#pragma once

// How a user's CUDA kernel is launched. Its file lists these in ABBA_LAUNCHES, and the host reads
// them from the compiled code.

namespace abba::user {

struct Launch {
  char kernel[64] = {};
  int blocks = 1;        // gridDim.x
  int rows_a_block = 1;  // gridDim.y is the call's rows over this, rounded up
  int threads = 0;
  int shared_bytes = 0;  // dynamic
  // It may start before the previous kernel ends, and calls await_previous_kernel().
  bool overlaps = false;
};

}  // namespace abba::user
