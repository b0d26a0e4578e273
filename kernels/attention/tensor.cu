// Attention on tensor cores, a block a run (group.cuh). A second kernel merges the runs.

#include <cuda_pipeline.h>

#include "kernels/attention/steps.cuh"

namespace abba::cuda {
namespace tensor_attention {

// A run whose next steps are on their way into shared memory. Loads into registers would wait in
// the L1, which is too small for that beside a chain. A warp copies only what it reads itself.
template <int kStages>
class StagedSteps {
 public:
  static_assert(kStages <= Run::kStepsAhead);

  __device__ explicit StagedSteps(void* shared)
      : mine_(static_cast<uint4*>(shared) +
              threadIdx.x / kWarp * kStages * 2 * kKeys * kLineOctets) {}

  __device__ void load_keys(const Run& run) {
    __pipeline_wait_prior(0);  // for those of a wrong guess
#pragma unroll
    for (int step = 0; step < kStages; ++step) {
      request(run, step, step, false);
      request(run, step, step, true);
    }
  }

  __device__ void attend(Run& run, Steps& steps, const uint4 (&q)[2]) {
    for (unsigned stage = 0;; stage = (stage + 1) % kStages) {
      StepOctets octets;
      take(octets, [&](int i) {
        return place(stage, false, i / 2 * 8 + lane_id() / 4, dim_of(i % 2) / kOctet);
      });
      steps.share_scores(q, octets);
      request(run, kStages, stage, false);
      __syncthreads();
      steps.weigh(run.visible_keys(), true);
      take(octets, [&](int i) { return place(stage, true, key_of(i), lane_id() / 4); });
      steps.add_values(octets);
      if (!run.has_step(1)) return;
      request(run, kStages, stage, true);
      run.advance();
      __syncthreads();
    }
  }

 private:
  static constexpr int kLineOctets = kDims / kOctet;

  // Octets change places within a key's line, so that neither way of reading has a bank conflict.
  __device__ uint4* place(int stage, bool values, unsigned key, unsigned octet) const {
    const unsigned moved = octet ^ (key & 6) ^ (key & 1) * 4;
    return mine_ + ((2 * stage + (values ? 1 : 0)) * kKeys + key) * kLineOctets + moved;
  }

  __device__ void request(const Run& run, int step, int stage, bool values) const {
    __syncwarp();
    if (run.has_step(step)) {
      run.each_line_octet(step, values, [&](int i, const uint4* at) {
        __pipeline_memcpy_async(place(stage, values, 4 * i + lane_id() / 8, lane_id() % 8), at,
                                sizeof(uint4));
      });
    }
    __pipeline_commit();
  }

  // Waits for the oldest request.
  template <class Place>
  __device__ static void take(StepOctets& octets, const Place& place_of) {
    __pipeline_wait_prior(2 * kStages - 1);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kStepOctets; ++i) octets[i] = *place_of(i);
  }

  uint4* mine_;
};

__device__ inline void store_run(const Attention& attention, const Group& group,
                                 const Steps& steps) {
  const float total = steps.total();
  if (threadIdx.x < kWarp && lane_id() / 4 < group.heads && lane_id() % 4 < 2) {
    float* result = run_result(attention, group.first_head + lane_id() / 4, blockIdx.x);
    result[attention.pool.head_dim + lane_id() % 4] = lane_id() % 4 == 0 ? steps.largest : total;
  }
#pragma unroll
  for (int column = 0; column < 2; ++column) {
    const int head = lane_id() % 4 * 2 + column;
    if (head >= group.heads) continue;
    store_octet({run_result(attention, group.first_head + head, blockIdx.x), Scalar::f32},
                threadIdx.x / kWarp * kDims + lane_id() / 4 * kOctet, attention.pool.head_dim,
                steps.weighted_values(column));
  }
}

// With no stages, every run is one step. With kAhead, the first keys are loaded on a guess while
// that is checked, which saves two trips to the L2.
template <bool kAhead, int kStages>
__global__ void __maxnreg__(kStages > 0 ? 128 : kRegisters)
    attend_groups(const __grid_constant__ Attention attention, Splitting splitting) {
  extern __shared__ float4 exchange[];
  const int head_dim = attention.pool.head_dim;
  const Group group(attention, splitting);
  Run run(attention, splitting, group);
  auto source = [&] {
    if constexpr (kStages == 0) {
      return OnlyStep();
    } else {
      return StagedSteps<kStages>(exchange + exchange_bytes(head_dim) / sizeof(float4));
    }
  }();
  release_next_kernel();
  if (kAhead) run.guess_start();
  await_previous_kernel();

  const int64_t head =
      int64_t{group.row} * attention.heads + group.first_head + min(lane_id() / 4, group.heads - 1);
  const uint16_t* query = attention.q + head * head_dim + threadIdx.x / kWarp * kDims;
  const uint4 q[2] = {load_16_bytes(query + dim_of(0)), load_16_bytes(query + dim_of(1))};
  if (kAhead) source.load_keys(run);
  if (!kAhead || !run.guessed_right()) {
    run.start();
    source.load_keys(run);
  }
  if (!run.has_step()) return;
  Steps steps(exchange, head_dim / kDims, attention.scale);
  source.attend(run, steps, q);
  store_run(attention, group, steps);
}

int shared_bytes(const Attention& attention, int stages) {
  const int head_dim = attention.pool.head_dim;
  return exchange_bytes(head_dim) + stages * 2 * kKeys * head_dim * size_of(Scalar::bf16);
}

void attend(void (*kernel)(Attention, Splitting), int bytes, const Attention& attention,
            Queue queue, int splits) {
  const Splitting splitting{splits, kKeys};
  attend_and_merge(kernel,
                   {grid_of(attention, splitting.bound(attention)),
                    attention.pool.head_dim / kDims * kWarp, bytes},
                   attention, splitting, queue);
}

// The blocks start while a chain's SMs come free one by one, and would crowd onto the first. So
// each takes so much shared memory that no more than an SM's share of them fit, beside some of the
// merge.
void attend_in_stages(const Attention& attention, Queue queue, int splits) {
  constexpr int kReservedBytes = 1 << 10;  // by CUDA, for each block
  constexpr int kMergeBytes = 4 * kReservedBytes;
  constexpr int kBytesInFlight = 6 << 20;  // that keep the memory busy
  const int64_t blocks = int64_t{splits} * grid_of(attention, 1).y * attention.batch.rows();
  const int64_t together =
      std::max<int64_t>(2, ceil_div<int64_t>(blocks, current_multiprocessors()));
  const int64_t all = current_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) - kMergeBytes;
  const int share = static_cast<int>(all / together / kReservedBytes - 1) * kReservedBytes;
  const bool two =
      blocks * shared_bytes(attention, 1) < kBytesInFlight && shared_bytes(attention, 2) <= share;
  attend(two ? attend_groups<true, 2> : attend_groups<true, 1>,
         std::max(share, shared_bytes(attention, 1)), attention, queue, splits);
}

void check_splits(const Attention& attention, int splits) {
  check_runs(attention, {splits, kKeys});
  require_multiple(attention.pool.head_dim, kDims, "pool.head_dim");
}

}  // namespace tensor_attention

void attention_tensor(const Attention& attention, Queue queue, int splits) {
  using namespace tensor_attention;
  check_splits(attention, splits);
  attend(attend_groups<false, 1>, shared_bytes(attention, 1), attention, queue, splits);
}

void attention_tensor_ahead(const Attention& attention, Queue queue, int splits) {
  using namespace tensor_attention;
  check_splits(attention, splits);
  if (most_keys(attention) > int64_t{splits} * kKeys)
    return attend_in_stages(attention, queue, splits);
  attend(attend_groups<true, 0>, shared_bytes(attention, 0), attention, queue, splits);
}

}  // namespace abba::cuda
