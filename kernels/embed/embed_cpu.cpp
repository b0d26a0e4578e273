#include <algorithm>

#include "kernels/common/simd.hpp"
#include "kernels/embed/embed.hpp"
#include "kernels/formats/formats.hpp"

namespace abba::cpu {
namespace {

constexpr int kPiece = 128;

// Weights `at` to `at + count` of the table, counted from its start.
template <Computable F>
void decode_piece(const Matrix& table, int64_t at, int count, float* values) {
  if constexpr (Dense<F>) {
    load_row(offset(Input{table.data, F::kType}, at), count, values);
  } else {
    for (int first = 0; first < count; first += 8) {
      const int64_t block = (at + first) / F::kWeights;
      const auto j = static_cast<int>((at + first) % F::kWeights);
      const auto codes = F::codes(table, block, j);
      const Scaling scaling = F::scaling(table, block, j);
      for (int i = 0; i < 8; ++i)
        values[first + i] = weight_of<F>(code_value<F>(codes, i), scaling);
    }
  }
}

// Columns from `col` on of one row.
template <Computable F>
[[gnu::noinline, gnu::flatten]] void embed_piece(const Embed& embed, int row, int col) {
  const int count = std::min(kPiece, embed.table.cols - col);
  float values[kPiece];
  decode_piece<F>(embed.table, int64_t{embed.ids[row]} * embed.table.cols + col, count, values);
  for (int i = 0; i < count; ++i) values[i] *= embed.scale;
  store_row(values, count, offset(row_of(embed.y, row), col));
}

void check_ids(const Embed& embed) {
  check(embed);
  require(embed.table.order == Order::canonical, "table.order", "is not canonical");
  for (int row = 0; row < embed.rows; ++row) {
    require_within(embed.ids[row], 0, embed.table.rows - 1, "ids");
  }
}

}  // namespace

template <Encoding kEncoding>
ABBA_PER_FORMAT void embed_serial(const Embed& embed, Queue /*queue*/) {
  for (int row = 0; row < embed.rows; ++row) {
    for (int col = 0; col < embed.table.cols; col += kPiece) {
      embed_piece<Format<kEncoding>>(embed, row, col);
    }
  }
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void embed_threaded(const Embed& embed, Queue /*queue*/) {
#pragma omp parallel for collapse(2) schedule(static)
  for (int row = 0; row < embed.rows; ++row) {
    for (int col = 0; col < embed.table.cols; col += kPiece) {
      embed_piece<Format<kEncoding>>(embed, row, col);
    }
  }
}

void embed_serial(const Embed& embed, Queue queue) {
  check_ids(embed);
  with_format(embed.table.encoding, "table.encoding",
              [&]<Computable F>(F) { embed_serial<F::kEncoding>(embed, queue); });
}

void embed_threaded(const Embed& embed, Queue queue) {
  check_ids(embed);
  with_format(embed.table.encoding, "table.encoding",
              [&]<Computable F>(F) { embed_threaded<F::kEncoding>(embed, queue); });
}

}  // namespace abba::cpu
