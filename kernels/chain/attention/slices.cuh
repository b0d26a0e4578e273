#pragma once

// The mailboxes through which the runs' results reach the warps that merge them. A slice is 32 dims
// of a head. A word has one reader, which clears it for the next kernel.

#include "kernels/attention/merge.cuh"
#include "kernels/attention/steps.cuh"
#include "kernels/common/mailbox.cuh"

namespace abba::cuda::tensor_attention {

// It has each run's largest score, then each run's total, and then each run's 32 values.
class Slice {
 public:
  ABBA_PORTABLE static int bytes(int runs) {
    return kValuesAt + round_up(runs, kAtOnce) * kRunBytes;
  }

  __device__ Slice(std::byte* workspace, int index)
      : first_(workspace + index * bytes(gridDim.x)) {}

  __device__ std::byte* weight(int kind, int run) const { return first_ + weight_at(kind, run); }
  __device__ std::byte* values(int run) const { return first_ + values_at(run); }

  template <int kMostRuns>
  __device__ void merge(const GatedOutput& output, int runs) const {
    RunResults<kMostRuns> results = {};
    std::byte* mine = as_a_whole(first_ + lane_id() * sizeof(float));
    // Visits each word of this lane's, and where it belongs. Those of runs that do not exist stay
    // 0.
    const auto each_word = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < results.kRounds; ++i) {
        visit(mine + weight_at(0, i * kWarp), results.scores[i]);
        visit(mine + weight_at(1, i * kWarp), results.totals[i]);
      }
#pragma unroll
      for (int first = 0; first < kMostRuns; first += kAtOnce) {
        if (first >= runs) break;
#pragma unroll
        for (int run = first; run < first + kAtOnce; ++run) {
          visit(mine + values_at(run), results.values[run]);
        }
      }
    };
#pragma unroll 1
    for (int polls = 0; poll(each_word) < (2 + kWarp) * runs; ++polls) {
      if (polls == kMostPolls) __trap();
    }
    each_word(
        [](const std::byte*, float& value) { value = __uint_as_float(~__float_as_uint(value)); });
    output.store(results.merged(runs));
    each_word([](std::byte* at, float) { *reinterpret_cast<uint32_t*>(at) = 0; });
  }

 private:
  static constexpr int kAtOnce = 8;  // runs
  static constexpr int kValuesAt = 2 * kMaxSplits * sizeof(float);
  static constexpr int kRunBytes = kWarp * sizeof(float);

  __device__ static int weight_at(int kind, int run) {
    return (kind * kMaxSplits + run) * sizeof(float);
  }
  __device__ static int values_at(int run) { return kValuesAt + run * kRunBytes; }

  // How many of the warp's words have arrived. They are left as they were posted.
  template <class Each>
  __device__ static int poll(const Each& each) {
    unsigned count = 0;
    each([](const std::byte* at, float& value) { value = __uint_as_float(load_relaxed_word(at)); });
    each([&](const std::byte*, float value) { count += min(__float_as_uint(value), 1U); });
    return __reduce_add_sync(kAllLanes, count);
  }

  std::byte* first_;
};

template <int kDim>
__device__ void post_run(const Steps& steps, const Attention& attention, const Group& group,
                         std::byte* workspace) {
  const int first = (group.row * attention.heads + group.first_head) * (kDim / kWarp) +
                    threadIdx.x / kWarp * (kDims / kWarp);
  const auto slice = [&](int head, int half) {
    return Slice(workspace, first + head * (kDim / kWarp) + half);
  };
#pragma unroll
  for (int column = 0; column < 2; ++column) {
    const int head = lane_id() % 4 * 2 + column;
    if (head >= group.heads) continue;
    const RawOctet values = pack(steps.weighted_values(column), Scalar::f32);
    std::byte* to =
        slice(head, lane_id() / 16).values(blockIdx.x) + lane_id() / 4 % 4 * sizeof(RawOctet);
    post(to, values.low);
    post(to + sizeof(uint4), values.high);
  }
  const float total = steps.total();
  if (lane_id() / 4 >= group.heads) return;
  post(slice(lane_id() / 4, lane_id() / 2 % 2).weight(lane_id() % 2, blockIdx.x),
       __float_as_uint(lane_id() % 2 == 0 ? steps.largest : total));
}

}  // namespace abba::cuda::tensor_attention
