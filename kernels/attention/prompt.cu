// Attention for many queries, with the bits of tensor.cu and merge.cu. A block takes 16 positions
// of up to 8 query heads of one KV head, a warp a head, and makes up to 128 dims of their outputs.
//
// The merge weights each run by the row's largest score, so the keys pass through shared memory
// twice: once to find that score, and once with their values. A row's runs depend on its own length
// and window. Nearly always the 16 have the same; otherwise those that do go through together.

#include <cuda_pipeline.h>

#include "kernels/attention/scores.cuh"
#include "kernels/common/activation.hpp"
#include "kernels/common/bulk_copy.cuh"

namespace abba::cuda {
namespace tensor_attention {

constexpr int kQueries = 16;
constexpr int kMostHeads = 8;
constexpr int kFewestTokens = 16;
constexpr int kBuffers = 3;

// Rows are padded so that the loads of one instruction meet different banks. Sizes are in bytes.
template <int kOutDims>
struct PromptMemory {
  static constexpr int kValueStride = 2 * kOutDims + 16;
  int head_dim;

  ABBA_PORTABLE int key_stride() const { return 2 * head_dim + 64; }
  ABBA_PORTABLE int buffer() const { return kKeys * (key_stride() + kValueStride); }
  ABBA_PORTABLE int of_a_warp() const { return kQueries * (key_stride() + kWarp * sizeof(float)); }
  ABBA_PORTABLE int all(int warps) const { return kBuffers * buffer() + warps * of_a_warp(); }

  __device__ static std::byte* base() {
    extern __shared__ __align__(128) std::byte shared[];
    return shared;
  }
  __device__ std::byte* keys(unsigned turn) const { return base() + turn % kBuffers * buffer(); }
  __device__ std::byte* values(int turn) const { return keys(turn) + kKeys * key_stride(); }
  __device__ std::byte* queries(int warp) const { return base() + all(warp); }
  // [query][run mod 32], as the lanes of the merge hold them.
  __device__ float* totals(int warp) const {
    return reinterpret_cast<float*>(queries(warp) + kQueries * key_stride());
  }
};

// A lane has two queries, lane / 4 ("upper") and 8 after it.
using LaneScores = float[2][kScores];

template <int kOutDims, int kHeadDim>
class PromptBlock {
 public:
  __device__ PromptBlock(const Attention& attention, int page_count, int sequence,
                         int first_position)
      : attention_(attention),
        memory_{kHeadDim > 0 ? kHeadDim : attention.pool.head_dim},
        first_row_(sequence * attention.batch.tokens + first_position -
                   attention.batch.start[sequence]),
        first_position_(first_position),
        pages_(attention.batch.pages + int64_t{sequence} * attention.batch.page_count),
        page_count_(page_count),
        warp_(warp_id()) {
    const int slices = memory_.head_dim / kOutDims;
    const int group = attention.heads / attention.pool.kv_heads;
    const int warps = blockDim.x / kWarp;
    const int set = blockIdx.x / slices;
    first_dim_ = blockIdx.x % slices * kOutDims;
    const int kv_head = set / ceil_div(group, warps);
    const int within = set % ceil_div(group, warps) * warps + warp_;
    has_head_ = within < group;
    head_ = kv_head * group + min(within, group - 1);
    first_slot_ = attention.pool.key(0, attention.layer, 0, kv_head);
  }

  // Positions `from` to `to`, which have the base and the length of `runs`.
  __device__ void attend(int from, int to, const Runs& runs) {
    from_ = from;
    to_ = to;
    steps_ = ceil_div(to - runs.base, kKeys);
    base_ = runs.base;
    __syncthreads();  // the buffers are free
    look_up_pages(0);
#pragma unroll 1
    for (int turn = 0; turn + 1 < kBuffers; ++turn) request(turn);
    stage_queries();

    float largest[2] = {-INFINITY, -INFINITY};
#pragma unroll 1
    for (int step = 0; step < steps_; ++step) {
      LaneScores scores;
      score(scores, step, step);
      raise_to_largest(largest, scores);
    }
    largest[0] = over_keys(largest[0], true);
    largest[1] = over_keys(largest[1], true);

    Sums out[kFragments];
    for (int query = 0; query < kQueries; ++query)
      memory_.totals(warp_)[query * kWarp + lane_id()] = 0;
    const int run_steps = runs.length / kKeys;
#pragma unroll 1
    for (int run = 0; run * run_steps < steps_; ++run) {
      add_run(out, largest, run, run * run_steps, min((run + 1) * run_steps, steps_));
    }
    store(out);
  }

 private:
  static constexpr int kFragments = kOutDims / kMmaColumns;

  __device__ int position(int lower) const { return first_position_ + lane_id() / 4 + 8 * lower; }

  // As each mma takes them, so that a lane's four registers are one load.
  __device__ uint4* query_fragments() const {
    return reinterpret_cast<uint4*>(memory_.queries(warp_)) + lane_id();
  }

  __device__ void stage_queries() const {
    const auto row = [&](int lower) {
      const int query = min(max(position(lower), from_), to_ - 1) - first_position_;
      return attention_.q +
             (int64_t{first_row_ + query} * attention_.heads + head_) * memory_.head_dim +
             lane_id() % 4 * kOctet;
    };
#pragma unroll 2
    for (int dim = 0; dim < memory_.head_dim; dim += 4 * kOctet) {
      const uint4 upper = load_16_bytes(row(0) + dim);
      const uint4 lower = load_16_bytes(row(1) + dim);
      query_fragments()[dim / 16 * kWarp] = {upper.x, lower.x, upper.y, lower.y};
      query_fragments()[(dim / 16 + 1) * kWarp] = {upper.z, lower.z, upper.w, lower.w};
    }
  }

  // Turns count the steps of both passes.
  __device__ int first_key_of(int turn) const {
    return base_ + (turn < steps_ ? turn : turn - steps_) * kKeys;
  }

  // A turn ahead of their use, so that nothing waits for them.
  __device__ void look_up_pages(int turn) {
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      next_pages_[page] = pages_[min(first_key_of(turn) + page * kPageSlots, to_ - 1) / kPageSlots];
    }
  }

  // Eight threads copy a slot. Keys that none of the queries sees become zeros.
  __device__ void request(int turn) {
    if (turn >= 2 * steps_) return __pipeline_commit();
    const Pool& pool = attention_.pool;
    const int oldest = attention_.first_key(from_);
    const int mine = threadIdx.x % 8 * kOctet;
#pragma unroll 1
    for (int key = threadIdx.x / 8; key < kKeys; key += blockDim.x / 8) {
      const unsigned page = key < kPageSlots ? next_pages_[0] : next_pages_[1];
      if (page >= page_count_) __trap();
      const int position = first_key_of(turn) + key;
      const bool seen = position >= oldest && position < to_;
      const uint16_t* from = first_slot_ + page * pool.page_elements() +
                             (key % kPageSlots * pool.slot_elements() + mine);
      std::byte* to = memory_.keys(turn) + key * memory_.key_stride() + 2 * mine;
#pragma unroll 4
      for (int dim = 0; dim < memory_.head_dim; dim += kDims)
        copy_16_bytes_or_zeros(to + 2 * dim, from + dim, seen);
      if (turn < steps_) continue;
      from += pool.value_offset() + first_dim_;
      to = memory_.values(turn) + key * memory_.kValueStride + 2 * mine;
#pragma unroll
      for (int dim = 0; dim < kOutDims; dim += kDims)
        copy_16_bytes_or_zeros(to + 2 * dim, from + dim, seen);
    }
    __pipeline_commit();
    look_up_pages(turn + 1);
  }

  // Waits for a turn's keys, asks for the next, and scores them.
  __device__ void score(LaneScores& scores, int step, int turn) {
    __pipeline_wait_prior(kBuffers - 2);
    __syncthreads();
    request(turn + kBuffers - 1);
    const int stride = memory_.key_stride();
    const std::byte* keys =
        memory_.keys(turn) + lane_id() / 4 * stride + lane_id() % 4 * sizeof(uint4);
#pragma unroll
    for (int i = 0; i < kScores; ++i) scores[0][i] = scores[1][i] = 0;
#pragma unroll 2
    for (int part = 0; part < memory_.head_dim; part += kDims) {
      Sums dots[kKeys / 8];
#pragma unroll
      for (int dim = part; dim < part + kDims; dim += 4 * kOctet) {
        const uint4 first = query_fragments()[dim / 16 * kWarp];
        const uint4 second = query_fragments()[(dim / 16 + 1) * kWarp];
#pragma unroll
        for (int i = 0; i < kKeys / 8; ++i) {
          const uint4 k = *reinterpret_cast<const uint4*>(keys + 8 * i * stride + 2 * dim);
          mma<Scalar::bf16>(dots[i], {first.x, first.z}, {first.y, first.w}, first_half(k));
          mma<Scalar::bf16>(dots[i], {second.x, second.z}, {second.y, second.w}, second_half(k));
        }
      }
#pragma unroll
      for (int i = 0; i < kScores; ++i) {
        scores[0][i] += dots[i / 2].upper[i % 2];
        scores[1][i] += dots[i / 2].lower[i % 2];
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kScores; ++i) scores[i / kScores][i % kScores] *= attention_.scale;

    const int first = base_ + step * kKeys;
    if (first >= attention_.first_key(to_ - 1) && first + kKeys <= from_) return;
#pragma unroll
    for (int i = 0; i < 2 * kScores; ++i) {
      const int query = position(i / kScores);
      const int key = first + key_of(i % kScores);
      if (key > query || key < attention_.first_key(query))
        scores[i / kScores][i % kScores] = -INFINITY;
    }
  }

  __device__ static void raise_to_largest(float (&largest)[2], const LaneScores& scores) {
#pragma unroll
    for (int i = 0; i < 2 * kScores; ++i)
      largest[i / kScores] = fmaxf(largest[i / kScores], scores[i / kScores][i % kScores]);
  }

  // What a run has so far. A query that has seen none of its keys has weights of zero.
  struct Run {
    float largest[2] = {-INFINITY, -INFINITY};
    float totals[2] = {};
    Sums values[kFragments];
  };

  template <bool kFirst>
  __device__ void add_step(Run& run, int step) {
    LaneScores scores;
    score(scores, step, steps_ + step);
    const float previous[2] = {run.largest[0], run.largest[1]};
    raise_to_largest(run.largest, scores);
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      run.largest[lower] = over_keys(run.largest[lower], true);
      const float largest = run.largest[lower] == -INFINITY ? 0 : run.largest[lower];
      if (!kFirst) {
        const float kept = expf(previous[lower] - largest);
        run.totals[lower] *= kept;
#pragma unroll
        for (int i = 0; i < 2 * kFragments; ++i)
          (lower == 0 ? run.values[i / 2].upper : run.values[i / 2].lower)[i % 2] *= kept;
      }
#pragma unroll
      for (float& score : scores[lower]) run.totals[lower] += score = expf(score - largest);
    }

#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      uint2 terms[3][2];
#pragma unroll
      for (int i = 0; i < 6; ++i) {
        float* weights = scores[i % 2] + 4 * page;
        terms[i / 2][i % 2] = {next_terms(weights[0], weights[1]),
                               next_terms(weights[2], weights[3])};
      }
      const std::byte* row = memory_.values(steps_ + step) +
                             (page * kPageSlots + lane_id() % 16) * memory_.kValueStride +
                             lane_id() / 16 * sizeof(uint4);
#pragma unroll
      for (int j = 0; j < kFragments; j += 2) {
        const uint4 values = load_matrices<true>(row + j * sizeof(uint4));
#pragma unroll
        for (const auto& term : terms) {
          mma<Scalar::bf16>(run.values[j], term[0], term[1], first_half(values));
          mma<Scalar::bf16>(run.values[j + 1], term[0], term[1], second_half(values));
        }
      }
    }
  }

  __device__ void add_run(Sums (&out)[kFragments], const float (&largest)[2], int number,
                          int first_step, int end) {
    Run run;
    add_step<true>(run, first_step);
#pragma unroll 1
    for (int step = first_step + 1; step < end; ++step) add_step<false>(run, step);
    float weights[2];
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      weights[lower] = expf(run.largest[lower] - largest[lower]);
      const float total = over_keys(run.totals[lower], false);
      float& slot = memory_.totals(warp_)[(lane_id() / 4 + 8 * lower) * kWarp + number % kWarp];
      if (lane_id() % 4 == 0) slot = fmaf(weights[lower], total, slot);
    }
#pragma unroll
    for (int i = 0; i < 2 * kFragments; ++i) {
      Sums& sums = out[i / 2];
      sums.upper[i % 2] = fmaf(weights[0], run.values[i / 2].upper[i % 2], sums.upper[i % 2]);
      sums.lower[i % 2] = fmaf(weights[1], run.values[i / 2].lower[i % 2], sums.lower[i % 2]);
    }
  }

  // By way of the warp's queries, a part at a time, so that a lane writes 8 neighbours.
  __device__ void store(const Sums (&out)[kFragments]) const {
    constexpr int kPart = 32;
    constexpr int kStride = kPart + 8;
    __syncwarp();
    float total = 0;  // of query lane / 2
#pragma unroll 1
    for (int query = 0; query < kQueries; ++query) {
      const float sum = warp_sum(memory_.totals(warp_)[query * kWarp + lane_id()]);
      if (query == lane_id() / 2) total = sum;
    }
    auto* staged = reinterpret_cast<float*>(memory_.queries(warp_));
    const int query = lane_id() / 2;
    const bool writes =
        has_head_ && first_position_ + query >= from_ && first_position_ + query < to_;
#pragma unroll 1
    for (int part = 0; part < kOutDims; part += kPart) {
#pragma unroll
      for (int j = 0; j < kFragments; ++j) {
        if (j * kMmaColumns / kPart * kPart != part) continue;
        float* mine =
            staged + lane_id() / 4 * kStride + j * kMmaColumns % kPart + lane_id() % 4 * 2;
        *reinterpret_cast<float2*>(mine) = {out[j].upper[0], out[j].upper[1]};
        *reinterpret_cast<float2*>(mine + 8 * kStride) = {out[j].lower[0], out[j].lower[1]};
      }
      __syncwarp();
#pragma unroll 1
      for (int dim = lane_id() % 2 * kOctet; dim < kPart && writes; dim += 2 * kOctet) {
        store_dims(first_row_ + query, first_dim_ + part + dim, staged + query * kStride + dim,
                   total);
      }
      __syncwarp();
    }
  }

  __device__ void store_dims(int row, int dim, const float* sums, float total) const {
    Octet y;
#pragma unroll
    for (int i = 0; i < kOctet; ++i) y[i] = sums[i] / total;
    if (attention_.gate.data != nullptr) {
      const Octet gate = load_octet(
          offset(row_of(attention_.gate, row), head_ * attention_.gate_head_stride + dim), 0,
          kOctet);
#pragma unroll
      for (int i = 0; i < kOctet; ++i) y[i] *= sigmoid(gate[i]);
    }
    store_octet(offset(row_of(attention_.out, row), head_ * memory_.head_dim + dim), 0, kOctet, y);
  }

  const Attention& attention_;
  PromptMemory<kOutDims> memory_;
  int first_row_;  // and position, of the 16; the first few may be before the call's
  int first_position_;
  const int32_t* pages_;
  unsigned page_count_;  // of the pool
  int warp_;
  int first_dim_;
  const uint16_t* first_slot_;  // of page 0
  int next_pages_[kPages];
  int head_;
  bool has_head_;
  int from_;
  int to_;
  int base_;
  int steps_;
};

// kHeadDim is 0 for any. The blocks with the most keys come first.
template <int kOutDims, int kHeadDim>
__global__ void __launch_bounds__(kMostHeads* kWarp)
    attend_prompt(const __grid_constant__ Attention attention, Splitting splitting,
                  int pool_pages) {
  await_previous_kernel();
  const Batch& batch = attention.batch;
  const int start = checked_position(batch, blockIdx.z * batch.tokens);
  // Where the oldest keys of 16 positions are one page.
  const int phase = attention.window > 0 ? (attention.window - 1) % kQueries : 0;
  const int first =
      start - (start + kQueries - phase) % kQueries + (gridDim.y - 1 - blockIdx.y) * kQueries;
  const int end = min(first + kQueries, start + batch.tokens);
  PromptBlock<kOutDims, kHeadDim> block(attention, pool_pages, blockIdx.z, first);
#pragma unroll 1
  for (int from = max(first, start); from < end;) {
    const Runs runs(attention, splitting, from);
    const Runs mine(attention, splitting, from + lane_id());
    const bool same =
        from + lane_id() < end && mine.base == runs.base && mine.length == runs.length;
    const int to = from + __ffs(__ballot_sync(kAllLanes, !same)) - 1;
    block.attend(from, to, runs);
    from = to;
  }
}

template <int kOutDims, int kHeadDim>
void launch_prompt(const Attention& attention, Splitting splitting, Queue queue) {
  const Pool& pool = attention.pool;
  const PromptMemory<kOutDims> memory{pool.head_dim};
  const int room = current_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - memory.all(0);
  const int group = attention.heads / pool.kv_heads;
  if (room < memory.of_a_warp()) return attention_tensor_ahead(attention, queue, splitting.most);
  const int sets = ceil_div(group, std::min(room / memory.of_a_warp(), kMostHeads));
  const int warps = ceil_div(group, sets);
  const dim3 grid(pool.head_dim / kOutDims * pool.kv_heads * ceil_div(group, warps),
                  ceil_div(attention.batch.tokens - 1, kQueries) + 1, attention.batch.sequences);
  launch(attend_prompt<kOutDims, kHeadDim>, {grid, warps * kWarp, memory.all(warps)}, queue,
         attention, splitting, narrow<int>(pool.elements / pool.page_elements(), "pool.elements"));
}

}  // namespace tensor_attention

void attention_tensor_prompt(const Attention& attention, Queue queue, int splits) {
  using namespace tensor_attention;
  if (attention.batch.tokens < kFewestTokens)
    return attention_tensor_ahead(attention, queue, splits);
  const Splitting splitting{splits, kKeys};
  const int dim = attention.pool.head_dim;
  check_runs(attention, splitting);
  require_multiple(dim, kDims, "pool.head_dim");
  (dim == 128       ? launch_prompt<128, 128>
   : dim == 256     ? launch_prompt<128, 256>
   : dim % 128 == 0 ? launch_prompt<128, 0>
                    : launch_prompt<64, 0>)(attention, splitting, queue);
}

}  // namespace abba::cuda
