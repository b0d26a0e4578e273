// Attention on tensor cores. A block takes up to 8 query heads of one KV head through one run of
// keys, two pages at a time, so K and V are read once. Each warp owns 64 dims: the warps add their
// shares of the scores through shared memory, and each then weights its own dims of V.
//
// An fp32 weight enters the mma as three bf16 terms that add up to it, so nothing is rounded.

#include "kernels/attention/scores.cuh"

namespace abba::cuda {
namespace tensor_attention {

// Two pages of a run, as this warp's dims of one KV head.
struct Pages {
  const uint16_t* slots[kPages] = {};
  int first;
  int oldest;
  int end;
  int stride;

  __device__ bool visible(int key) const { return first + key >= oldest && first + key < end; }
  __device__ uint4 load(int page, int key, int dim) const {
    if (!visible(key)) return {};
    return *reinterpret_cast<const uint4*>(slots[page] + key % kPageSlots * stride + dim);
  }
};

// sums[i] has dims 8(lane / 4) + 2i (upper) and the next (lower), of heads 2(lane mod 4) and the
// next.
__device__ inline void add_values(Sums (&sums)[4], const uint4* values, float* weights) {
#pragma unroll
  for (int term = 0; term < 3; ++term) {
    const uint2 terms = {next_terms(weights[0], weights[1]), next_terms(weights[2], weights[3])};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto dim = [&](uint32_t half) {
        return uint2{__byte_perm(word_at(values[0], i), word_at(values[1], i), half),
                     __byte_perm(word_at(values[2], i), word_at(values[3], i), half)};
      };
      mma<Scalar::bf16>(sums[i], dim(0x5410), dim(0x7632), terms);
    }
  }
}

// What decides where a block's first keys are.
struct Start {
  int position;
  int pages[kPages];

  __device__ int first_key(const Attention& attention, Splitting splitting) const {
    const Runs runs(attention, splitting, position);
    return runs.base + blockIdx.x * runs.length;
  }
};

// It may be stale, but its pages are the pool's. The L2 is asked for their keys and values.
__device__ inline Start guess_start(const Attention& attention, Splitting splitting, int row,
                                    int kv_head) {
  const Pool& pool = attention.pool;
  Start start{guessed_position(attention.batch, row)};
  const int first = start.first_key(attention, splitting);
#pragma unroll
  for (int i = 0; i < kPages; ++i) {
    const int key = min(first + i * kPageSlots, start.position);
    const int page = guess(attention.batch.pages_of(row) + key / kPageSlots);
    start.pages[i] = pool.holds(page) ? page : 0;
  }
  if (first + lane_id() > start.position) return start;
  const int page = lane_id() < kPageSlots ? start.pages[0] : start.pages[1];
  const uint16_t* line =
      pool.key(page, attention.layer, lane_id(), kv_head) + threadIdx.x / kWarp * kDims;
  prefetch_line(line);
  prefetch_line(line + pool.value_offset());
  return start;
}

// Its loads do not depend on one another.
__device__ inline bool is_right(const Start& start, const Attention& attention, Splitting splitting,
                                int row) {
  const Batch& batch = attention.batch;
  const int first = start.first_key(attention, splitting);
  bool right = batch.start[row / batch.tokens] == start.position - row % batch.tokens;
#pragma unroll
  for (int i = 0; i < kPages; ++i) {
    const int key = min(first + i * kPageSlots, start.position);
    right &= batch.pages_of(row)[key / kPageSlots] == start.pages[i];
  }
  return right;
}

// With kAhead, the first keys are loaded on a guess while that is checked, which saves two trips to
// the L2. With kShort no run has more than two pages, and two blocks fit on an SM beside a chain's.
template <bool kAhead, bool kShort>
__global__ void __maxnreg__(kShort ? 112 : 160)
    attend_groups(const __grid_constant__ Attention attention, Splitting splitting) {
  extern __shared__ float4 shares[];  // [side][warp][page][lane]
  const Pool& pool = attention.pool;
  const int group = attention.heads / pool.kv_heads;
  const int sets = ceil_div(group, kMmaColumns);
  const int kv_head = blockIdx.y / sets;
  const int first_head = kv_head * group + blockIdx.y % sets * kMmaColumns;
  const int heads = min(kMmaColumns, (kv_head + 1) * group - first_head);
  const int row = splitting.row();
  const int warps = blockDim.x / kWarp;
  const int warp = warp_id();
  release_next_kernel();
  const Start guessed = kAhead ? guess_start(attention, splitting, row, kv_head) : Start{};
  await_previous_kernel();

  uint4 q[2];
  const int64_t q_head =
      int64_t{row} * attention.heads + first_head + min(lane_id() / 4, heads - 1);
  const auto dim_of = [](int i) { return (i * 4 + lane_id() % 4) * kOctet; };
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    q[i] = load_16_bytes(attention.q + q_head * pool.head_dim + warp * kDims + dim_of(i));
  }
  const auto slots_of = [&](int page) {
    return pool.key(page, attention.layer, 0, kv_head) + warp * kDims;
  };
  // The first two pages of this block's run, without their slots.
  const auto run_at = [&](int position) {
    const Runs runs(attention, splitting, position);
    const int begin = runs.base + blockIdx.x * runs.length;
    return Pages{{}, begin, runs.oldest, min(begin + runs.length, runs.end), pool.slot_elements()};
  };
  const auto pages_at = [&](Pages pages, int first) {
    pages.first = first;
#pragma unroll
    for (int i = 0; i < kPages; ++i) {
      const int position = first + i * kPageSlots;
      if (position >= pages.end) continue;
      pages.slots[i] = slots_of(checked_page(pool, attention.batch.pages_of(row), position));
    }
    return pages;
  };
  uint4 keys[kKeys / 8][2];
  uint4 values[kScores];
  const auto load_keys = [&](const Pages& pages) {
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      keys[i / 2][i % 2] = pages.load(i / 4, i / 2 * 8 + lane_id() / 4, dim_of(i % 2));
    }
  };
  const auto load_values = [&](const Pages& pages) {
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      values[i] = pages.load(i / 4, key_of(i), pool.value_offset() + lane_id() / 4 * kOctet);
    }
  };
  Pages pages;
  if constexpr (kAhead) {
    pages = run_at(guessed.position);
#pragma unroll
    for (int i = 0; i < kPages; ++i) pages.slots[i] = slots_of(guessed.pages[i]);
    load_keys(pages);
    load_values(pages);
  }
  if (!kAhead || !is_right(guessed, attention, splitting, row)) {
    pages = run_at(checked_position(attention.batch, row));
    pages = pages_at(pages, pages.first);
    load_keys(pages);
    load_values(pages);
  }
  if (pages.first >= pages.end) return;

  float largest = -INFINITY;
  float total = 0;
  Sums sums[4];
  for (int side = 0; pages.first < pages.end; side ^= 1) {
    const Pages next = kShort ? pages : pages_at(pages, pages.first + kKeys);
    Sums dots[kKeys / 8];
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      const uint4& k = keys[i / 2][i % 2];
      mma<Scalar::bf16>(dots[i / 2], first_half(q[i % 2]), {}, first_half(k));
      mma<Scalar::bf16>(dots[i / 2], second_half(q[i % 2]), {}, second_half(k));
    }
    if (!kShort) load_keys(next);
    float4* exchange = shares + side * warps * kPages * kWarp + lane_id();
#pragma unroll
    for (int i = 0; i < kPages; ++i) {
      exchange[(warp * kPages + i) * kWarp] = {dots[2 * i].upper[0], dots[2 * i].upper[1],
                                               dots[2 * i + 1].upper[0], dots[2 * i + 1].upper[1]};
    }
    __syncthreads();

    float scores[kScores] = {};
    for (int other = 0; other < warps; ++other) {
#pragma unroll
      for (int i = 0; i < kScores; i += 4) {
        const float4 share = exchange[(other * kPages + i / 4) * kWarp];
        scores[i] += share.x, scores[i + 1] += share.y;
        scores[i + 2] += share.z, scores[i + 3] += share.w;
      }
    }
    const float previous = largest;
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      scores[i] = pages.visible(key_of(i)) ? scores[i] * attention.scale : -INFINITY;
      largest = fmaxf(largest, scores[i]);
    }
    largest = over_keys(largest, true);
    const float kept = expf(previous - largest);
    total *= kept;
#pragma unroll
    for (int i = 0; i < kScores; ++i) total += scores[i] = expf(scores[i] - largest);
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const float head_kept = __shfl_sync(kAllLanes, kept, (lane_id() % 4 * 2 + c) * 4);
#pragma unroll
      for (Sums& sum : sums) sum.upper[c] *= head_kept, sum.lower[c] *= head_kept;
    }
#pragma unroll
    for (int i = 0; i < kScores; i += 4) add_values(sums, values + i, scores + i);
    if (kShort) break;
    load_values(next);
    pages = next;
  }

  total = over_keys(total, false);
  if (warp == 0 && lane_id() / 4 < heads && lane_id() % 4 < 2) {
    float* result = run_result(attention, first_head + lane_id() / 4, blockIdx.x);
    result[pool.head_dim + lane_id() % 4] = lane_id() % 4 == 0 ? largest : total;
  }
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    const int head = lane_id() % 4 * 2 + c;
    if (head >= heads) continue;
    float* result = run_result(attention, first_head + head, blockIdx.x) + warp * kDims +
                    lane_id() / 4 * kOctet;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      result[2 * i] = sums[i].upper[c];
      result[2 * i + 1] = sums[i].lower[c];
    }
  }
}

void attend(const Attention& attention, Queue queue, int splits,
            void (*kernel)(Attention, Splitting)) {
  const Splitting splitting{splits, kKeys};
  const Pool& pool = attention.pool;
  check_runs(attention, splitting);
  require_multiple(pool.head_dim, kDims, "pool.head_dim");
  const int threads = pool.head_dim / kDims * kWarp;
  const dim3 grid(splitting.bound(attention),
                  pool.kv_heads * ceil_div(attention.heads / pool.kv_heads, kMmaColumns));
  attend_and_merge(kernel, {grid, threads, 2 * kPages * threads * int64_t{sizeof(float4)}},
                   attention, splitting, queue);
}

}  // namespace tensor_attention

void attention_tensor(const Attention& attention, Queue queue, int splits) {
  using namespace tensor_attention;
  attend(attention, queue, splits, attend_groups<false, false>);
}

void attention_tensor_ahead(const Attention& attention, Queue queue, int splits) {
  using namespace tensor_attention;
  // A window's first page may begin before it.
  const int64_t keys =
      attention.window > 0
          ? std::min<int64_t>(attention.batch.limit, int64_t{attention.window} + kPageSlots - 1)
          : attention.batch.limit;
  attend(attention, queue, splits,
         keys <= int64_t{splits} * kKeys ? attend_groups<true, true> : attend_groups<true, false>);
}

}  // namespace abba::cuda
