#pragma once

// y[i] = table[ids[i]] * scale. An id outside the table throws on the CPU, and traps on CUDA.

#include "kernels/common/views.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

struct Embed {
  Matrix table;  // of any encoding that is_computable(); canonical, or on CUDA in tiles
  const int32_t* ids = nullptr;
  int rows = 0;
  float scale = 1;
  Output y;
};

void check(const Embed& embed);

namespace cpu {

void embed_serial(const Embed& embed, Queue queue);
void embed_threaded(const Embed& embed, Queue queue);

}  // namespace cpu

namespace cuda {

// Eight values a thread, in blocks of `threads`.
void embed_rows(const Embed& embed, Queue queue, int threads);

}  // namespace cuda
}  // namespace abba
