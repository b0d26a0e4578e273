#include "kernels/common/memory.cuh"
#include "kernels/embed/embed.hpp"
#include "kernels/formats/formats.hpp"

namespace abba::cuda {

template <Quantized F>
__device__ Octet block_octet(const Matrix& table, int64_t block, int j) {
  const auto codes = F::codes(table, block, j);
  const Scaling scaling = F::scaling(table, block, j);
  Octet values;
#pragma unroll
  for (int i = 0; i < kOctet; ++i) values[i] = weight_of<F>(code_value<F>(codes, i), scaling);
  return values;
}

// By way of a canonical block, of which only this octet and the scales are filled in.
template <Tiled F>
__device__ Octet tile_octet(const Matrix& table, int64_t row, int col) {
  alignas(4) std::byte bytes[F::kBytes + F::kScaleBytes + F::kBiasBytes] = {};
  const Matrix block{
      .data = bytes, .scales = bytes + F::kBytes, .biases = bytes + F::kBytes + F::kScaleBytes};
  tile::gather<F>(table, row, col, kOctet, block);
  return block_octet<F>(block, 0, col % F::kWeights);
}

template <Dense F>
__device__ Octet table_octet(const Matrix& table, int64_t row, int col) {
  return load_octet(offset(Input{table.data, F::kType}, row * table.cols), col, table.cols);
}

template <Quantized F>
__device__ Octet table_octet(const Matrix& table, int64_t row, int col) {
  if constexpr (Tiled<F>) {
    if (table.order == Order::tiles) return tile_octet<F>(table, row, col);
  }
  return block_octet<F>(table, row * (table.cols / F::kWeights) + col / F::kWeights,
                        col % F::kWeights);
}

template <class F>
__global__ void embed_octets(const __grid_constant__ Embed embed) {
  release_next_kernel();
  await_previous_kernel();
  const int id = embed.ids[blockIdx.y];
  if (id < 0 || id >= embed.table.rows) __trap();
  const int col = (blockIdx.x * blockDim.x + threadIdx.x) * kOctet;
  if (col >= embed.table.cols) return;
  Octet values = table_octet<F>(embed.table, id, col);
#pragma unroll
  for (int i = 0; i < kOctet; ++i) values[i] *= embed.scale;
  store_octet(row_of(embed.y, blockIdx.y), col, embed.table.cols, values);
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void embed_rows(const Embed& embed, Queue queue, int threads) {
  const dim3 grid(ceil_div(embed.table.cols, threads * kOctet), embed.rows);
  launch(embed_octets<Format<kEncoding>>, {grid, threads}, queue, embed);
}

void embed_rows(const Embed& embed, Queue queue, int threads) {
  check(embed);
  require_within(threads, 1, 1024, "threads");
  with_format(embed.table.encoding, "table.encoding",
              [&]<Computable F>(F) { embed_rows<F::kEncoding>(embed, queue, threads); });
}

}  // namespace abba::cuda
