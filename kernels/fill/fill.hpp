#pragma once

// Seeded weights and values with mean 0, made where they will be used. Both back ends make the same
// bytes.

#include "kernels/common/views.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

struct Fill {
  Encoding encoding = Encoding::f32;  // any that is_computable()
  int64_t blocks = 0;                 // of the encoding; values, for a dense one
  std::byte* data = nullptr;
  std::byte* scales = nullptr;  // affine encodings only
  std::byte* biases = nullptr;
  uint64_t seed = 0;
  float deviation = 1;
};

// Fills the memory that a canonical matrix views.
Fill fill_of(const Matrix& matrix, uint64_t seed, float deviation);
void check(const Fill& fill);

namespace cpu {
void fill(const Fill& fill, Queue queue);
}
namespace cuda {
void fill(const Fill& fill, Queue queue);
}

}  // namespace abba
