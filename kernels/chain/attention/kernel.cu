// The chained attention. Each of the first blocks works out its own queries (heads.cuh) and attends
// to its run (attention/group.cuh). Those whose runs end at the row's position also write the pool.
//
// The blocks of further layers of the grid wait for the runs' results, and merge them (slices.cuh).
// They are too few to fill the card, so the runs always get their turn.

#include <bit>
#include <tuple>

#include "kernels/chain/attention/attention.hpp"
#include "kernels/chain/attention/heads.cuh"
#include "kernels/chain/attention/slices.cuh"

namespace abba::cuda {
namespace tensor_attention {

struct Merging {
  std::byte* workspace;
  int blocks;
};

template <int kDim>
__device__ void merge_slices(const Attention& attention, Splitting splitting, Merging merging) {
  constexpr int kWarps = kDim / kDims;
  constexpr int kOfAHead = kDim / kWarp;
  const int rows = attention.batch.sequences;
  const int block = ((blockIdx.z - rows) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  if (block >= merging.blocks) return;
  await_previous_kernel();
#pragma unroll 1
  for (int index = block * kWarps + warp_id(); index < rows * attention.heads * kOfAHead;
       index += merging.blocks * kWarps) {
    const int row = index / kOfAHead / attention.heads;
    const GatedOutput output(attention, row, index / kOfAHead % attention.heads,
                             index % kOfAHead * kWarp + lane_id());
    const int runs = Runs(attention, splitting, checked_position(attention.batch, row)).count();
    const Slice slice(merging.workspace, index);
    runs <= kWarp ? slice.merge<kWarp>(output, runs) : slice.merge<kMaxSplits>(output, runs);
  }
}

// This warp's dims of a key, and of the value after it.
template <int kDim>
__device__ void write_slot(const Pool& pool, uint16_t* slot, const uint16_t* key) {
  constexpr int kOctets = kDims / kOctet;
  if (lane_id() >= 2 * kOctets) return;
  const int is_value = lane_id() / kOctets;
  const int dim = lane_id() % kOctets * kOctet;
  *reinterpret_cast<uint4*>(slot + is_value * pool.value_offset() + dim) =
      *reinterpret_cast<const uint4*>(key + is_value * kDim + dim);
}

// Shared memory is the exchange, which holds the tables until the heads are prepared, and then the
// heads.
template <int kDim>
__global__ void __maxnreg__(kRegisters)
    write_and_attend(const __grid_constant__ PoolWrite write,
                     const __grid_constant__ Attention attention, Merging merging) {
  extern __shared__ float4 exchange[];
  static_assert(sizeof(Tables<kDim>) <= exchange_bytes(kDim));
  auto& tables = *reinterpret_cast<Tables<kDim>*>(exchange);
  auto* prepared = reinterpret_cast<uint16_t*>(exchange + exchange_bytes(kDim) / sizeof(float4));
  const Splitting splitting{kMaxSplits, kKeys};
  release_next_kernel();
  if (blockIdx.z >= attention.batch.sequences) {
    return merge_slices<kDim>(attention, splitting, merging);
  }

  const Group group(attention, splitting);
  Run run(attention, splitting, group);
  OnlyStep step;
  BlockHeads<kDim> heads(write, group);
  run.guess_start();
  step.load_keys(run);
  tables.load_weights(write);
  tables.load_angles(write, run.position);
  await_previous_kernel();

  heads.fetch();
  if (!run.guessed_right()) {
    run.start();
    step.load_keys(run);
    tables.load_angles(write, run.position);
  }
  __syncthreads();
  if (!run.has_step()) return;
  heads.prepare(tables, prepared);
  __syncthreads();

  const int first_dim = threadIdx.x / kWarp * kDims;
  const int head = min(lane_id() / 4, group.heads - 1);
  const auto query_at = [&](int i) { return head * kDim + first_dim + dim_of(i); };
  const auto query = [&](int i) { return *reinterpret_cast<const uint4*>(prepared + query_at(i)); };
  const uint16_t* own = run.own_key() < kKeys ? prepared + group.heads * kDim + first_dim : nullptr;
  Steps steps(exchange, kDim / kDims, attention.scale);
  step.attend(run, steps, {query(0), query(1)}, own, kDim);
  post_run<kDim>(steps, attention, group, merging.workspace);

  if (own != nullptr && group.is_first) {
    write_slot<kDim>(attention.pool, run.slot_of(run.own_key()), own);
  }
  if (blockIdx.x > 0 || lane_id() / 4 > head) return;
  uint16_t* queries = write.q_out + (group.row * write.heads + group.first_head) * kDim;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    *reinterpret_cast<uint4*>(queries + query_at(i)) = query(i);
  }
}

int64_t slice_count(const Attention& attention) {
  return int64_t{attention.batch.rows()} * attention.heads * (attention.pool.head_dim / kWarp);
}

int most_runs(const Attention& attention) {
  return static_cast<int>(ceil_div<int64_t>(most_keys(attention), kKeys));
}

bool is_read_by(const PoolWrite& write, const Attention& attention) {
  const auto fields = [](const auto& call) {
    const auto& [sequences, tokens, start, limit, pages, page_count] = call.batch;
    const auto& [data, elements, layers, kv_heads, head_dim] = call.pool;
    return std::tuple(sequences, tokens, start, limit, pages, page_count, data, elements, layers,
                      kv_heads, head_dim, call.layer, call.heads);
  };
  return fields(write) == fields(attention) && write.q_out == attention.q;
}

// One block stores the queries while others still read their inputs, or store the output.
bool has_queries_apart(const PoolWrite& write, const Attention& attention) {
  const int rows = write.batch.rows();
  const int dim = write.pool.head_dim;
  const auto* queries = reinterpret_cast<const char*>(write.q_out);
  const auto* end = queries + int64_t{rows} * write.heads * dim * sizeof(uint16_t);
  const auto is_apart = [&](Input view, int heads, int64_t head_stride) {
    const Input last = offset(row_of(view, rows - 1), (heads - 1) * head_stride + dim);
    return view.data == nullptr || view.data >= end || last.data <= queries;
  };
  return is_apart(write.q, write.heads, write.q_head_stride) &&
         is_apart(write.k, write.pool.kv_heads, dim) &&
         is_apart(write.v, write.pool.kv_heads, dim) &&
         is_apart(attention.gate, write.heads, attention.gate_head_stride) &&
         is_apart(attention.out, write.heads, dim);
}

bool is_in_octets(const PoolWrite& write) {
  const auto suits = [](Input view) {
    return view.data == nullptr || (view.type == Scalar::bf16 && rows_are_aligned(view));
  };
  return suits(write.q) && suits(write.k) && suits(write.v) && is_aligned(write.q_out) &&
         write.q_head_stride % kOctet == 0 && write.rotary_dims % (2 * kOctet) == 0;
}

}  // namespace tensor_attention

bool can_chain(const PoolWrite& write, const Attention& attention, const Capabilities& device) {
  using namespace tensor_attention;
  const int dim = attention.pool.head_dim;
  if (device.architecture < 90 || device.shared_with_others || attention.batch.tokens != 1 ||
      dim < kDims || !std::has_single_bit<unsigned>(dim) || !is_read_by(write, attention) ||
      !is_in_octets(write) || !has_queries_apart(write, attention)) {
    return false;
  }
  return most_runs(attention) <= kMaxSplits &&
         slice_count(attention) * Slice::bytes(most_runs(attention)) <= kAttentionWorkspaceBytes;
}

void run_chained_attention(const PoolWrite& write, const Attention& attention,
                           const Capabilities& device, std::byte* workspace, Queue queue) {
  using namespace tensor_attention;
  check(write);
  check(attention);
  require(can_chain(write, attention, device), "attention", "cannot be chained on this device");
  require(workspace != nullptr && is_aligned(workspace), "workspace",
          "is null or not 16-byte aligned");
  const int dim = attention.pool.head_dim;
  dim3 grid = grid_of(attention, most_runs(attention));
  constexpr int kMergersOfAnSm = 12;  // warps, of the 16 or more that fit
  const int warps = dim / kDims;
  const Merging merging{
      workspace,
      static_cast<int>(ceil_div<int64_t>(
          std::min<int64_t>(slice_count(attention), device.multiprocessors * kMergersOfAnSm),
          warps))};
  grid.z = attention.batch.rows() + ceil_div<int>(merging.blocks, grid.x * grid.y);
  const int heads = std::min(attention.heads / attention.pool.kv_heads, kMmaColumns) + 2;
  launch(dim == 64    ? write_and_attend<64>
         : dim == 128 ? write_and_attend<128>
         : dim == 256 ? write_and_attend<256>
                      : write_and_attend<512>,
         {grid, warps * kWarp, exchange_bytes(dim) + heads * dim * size_of(Scalar::bf16)}, queue,
         write, attention, merging);
}

}  // namespace abba::cuda
