#pragma once

#include <cstddef>

#include "kernels/common/views.hpp"

namespace abba::checks {

struct LateCopies {
  static constexpr int kMost = 12;
  struct Copy {
    std::byte* to;
    const std::byte* from;
    int64_t bytes;
  };

  Copy copies[kMost];
  int count = 0;
};

// A CUDA kernel that lets the next one start at once, and makes the copies a millisecond later.
void copy_late(const LateCopies& copies, Queue queue);

}  // namespace abba::checks
