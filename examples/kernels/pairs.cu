// The pool write in one trip to memory. A thread holds both halves of its rotary pairs, so nothing
// but a sum passes between threads. What does not depend on the projections is loaded while the
// previous kernel still runs.

/* abba {
  "operation": "pool_write",
  "model": "bonsai-8b",
  "parameters": {
    "PAIRS": [1, 2, 4, 8],  // a thread
    "BLOCK_HEADS": [1, 2, 3, 4, 6, 8, 12, 16],
    "AHEAD": [0, 1, 2],  // what is loaded early: nothing, the weights, or the RoPE tables too
    "RELEASE": [0, 1, 2]  // the next kernel may start: at once, after the wait, or at the end
  },
  "constraints": [
    "not HAS_BIAS and ROTARY_DIMS % (2 * PAIRS) == 0",
    "HEAD_DIM == 64 or HEAD_DIM == 128 or HEAD_DIM == 256 or HEAD_DIM == 512",
    "BLOCK_HEADS * HEAD_DIM / (2 * PAIRS) % 32 == 0",
    "BLOCK_HEADS * HEAD_DIM / (2 * PAIRS) <= 1024"
  ],
  "numerics": "pairs-{PAIRS}"
} */

// Heads are counted through the queries, the keys and then the values.
constexpr int kAllHeads = HEADS + 2 * KV_HEADS;
constexpr int kHeadThreads = HEAD_DIM / (2 * PAIRS);
constexpr int kHalf = ROTARY_DIMS / 2;

struct alignas(2 * PAIRS) Values {
  bf16 of[PAIRS];
};

// A load that an earlier kernel's write may still overtake. It leaves nothing stale in the L1.
__device__ int guess(const int32_t* value) {
  int seen;
  asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(seen) : "l"(value));
  return seen;
}

__device__ float head_sum(float value) {
  constexpr int kWarps = abba::ceil_div(kHeadThreads, 32);
  for (int apart = min(kHeadThreads, 32) / 2; apart > 0; apart /= 2) {
    value += __shfl_xor_sync(~0U, value, apart);
  }
  if (kWarps == 1) return value;
  __shared__ float of_warp[BLOCK_HEADS * kWarps];
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < kWarps; ++i) sum += of_warp[threadIdx.x / kHeadThreads * kWarps + i];
  return sum;
}

ABBA_KERNEL void __launch_bounds__(BLOCK_HEADS* kHeadThreads) write_pairs(const Arguments a) {
  const int row = blockIdx.y;
  const int sequence = row / a.tokens;
  const int place = blockIdx.x * BLOCK_HEADS + threadIdx.x / kHeadThreads;
  const int head = min(place, kAllHeads - 1);
  const bool is_query = head < HEADS;
  const bool is_value = head >= HEADS + KV_HEADS;
  // Past the rotary dims, a thread's two runs of values are neighbours.
  const int first = threadIdx.x % kHeadThreads * PAIRS;
  const bool turns = first < kHalf && !is_value;
  const int dims[2] = {first < kHalf ? first : 2 * first,
                       first < kHalf ? first + kHalf : 2 * first + PAIRS};
  const int column = (is_query ? head : (head - HEADS) % KV_HEADS) * HEAD_DIM;
  const bf16* from = is_query                  ? a.q + row * a.q_stride + head * a.q_head_stride
                     : is_value && VALUES != 2 ? a.v + row * a.v_stride + column
                                               : a.k + row * a.k_stride + column;
  const int32_t* pages = a.pages + int64_t{sequence} * a.page_count;

  float weights[2][PAIRS], cosines[PAIRS], sines[PAIRS];
  const auto load_weights = [&] {
    for (int i = 0; i < 2 * PAIRS; ++i) {
      const int dim = dims[i / PAIRS] + i % PAIRS;
      weights[i / PAIRS][i % PAIRS] =
          HAS_QK_NORM && !is_value ? (is_query ? a.q_weight : a.k_weight)[dim] : 1;
    }
  };
  const auto load_tables = [&](int position) {
    for (int i = 0; i < PAIRS; ++i) {
      cosines[i] = turns ? a.cos[int64_t{position} * kHalf + first + i] : 1;
      sines[i] = turns ? a.sin[int64_t{position} * kHalf + first + i] : 0;
    }
  };

  if (RELEASE == 0) abba::release_next_kernel();
  if (AHEAD >= 1) load_weights();
  int guessed = 0;
  if (AHEAD == 2) {
    guessed = max(0, min(guess(a.start + sequence) + row % a.tokens, a.limit - 1));
    load_tables(guessed);
  }
  abba::await_previous_kernel();
  if (RELEASE == 1) abba::release_next_kernel();

  // These loads do not depend on one another, and a right guess needs no more.
  Values x[2] = {*reinterpret_cast<const Values*>(from + dims[0]),
                 *reinterpret_cast<const Values*>(from + dims[1])};
  const int position = a.start[sequence] + row % a.tokens;
  int page = AHEAD == 2 ? pages[guessed / 16] : 0;
  if (AHEAD == 0) load_weights();
  if (AHEAD < 2 || position != guessed) {
    page = pages[position / 16];
    load_tables(position);
  }

  float squares = 0;
  for (const Values& run : x) {
    for (const float value : run.of) squares = fmaf(value, value, squares);
  }
  const float inverse = abba::inverse_rms(head_sum(squares), HEAD_DIM, a.eps);
  const float gain = (is_value ? VALUES != 0 : HAS_QK_NORM) ? inverse : 1;
  for (int i = 0; i < PAIRS; ++i) {
    const float low = bf16(x[0].of[i] * gain * weights[0][i]);
    const float high = bf16(x[1].of[i] * gain * weights[1][i]);
    x[0].of[i] = turns ? fmaf(low, cosines[i], -high * sines[i]) : low;
    x[1].of[i] = turns ? fmaf(high, cosines[i], low * sines[i]) : high;
  }

  if (place >= kAllHeads) return;
  const int slot = (is_value ? 16 : 0) + position % 16;
  bf16* to = is_query ? a.q_out + int64_t{row} * HEADS * HEAD_DIM
                      : a.pool + page * a.page_stride + slot * KV_HEADS * HEAD_DIM;
  for (int i = 0; i < 2; ++i) *reinterpret_cast<Values*>(to + column + dims[i]) = x[i];
}

ABBA_LAUNCHES({.kernel = "write_pairs",
               .blocks = abba::ceil_div(kAllHeads, BLOCK_HEADS),
               .threads = BLOCK_HEADS * kHeadThreads,
               .overlaps = true})
