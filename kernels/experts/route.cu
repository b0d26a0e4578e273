// Routing. A team of 8 warps takes 8 rows of the router, each thread an octet of every 2,048
// columns, so a logit comes in 8 parts. One block then adds the parts, and chooses. The versions:
//
//   split     the parts go through global memory to a second kernel
//   cluster   they go straight into the shared memory of a cluster's first block

#include "kernels/common/activation.hpp"
#include "kernels/common/memory.cuh"
#include "kernels/experts/choice.hpp"

namespace abba::cuda {
namespace routing {

constexpr int kTeam = kLogitParts * kWarp;
constexpr int kTeamRows = 8;
constexpr int kSpan = kTeam * kOctet;
constexpr int kClusterThreads = 16 * kTeam;
constexpr int kChoosingThreads = 512;

// Of a row: [expert][part], then the shared expert's parts and those of the squares.
ABBA_PORTABLE int part_count(const Route& route) { return (route.router.rows + 2) * kLogitParts; }

// Lanes 4i to 4i + 3 get the warp's sum of sums[i]. Each step halves the values that a lane keeps.
__device__ inline float scattered_warp_sum(float (&sums)[kTeamRows]) {
#pragma unroll
  for (int kept = kTeamRows / 2; kept > 0; kept /= 2) {
    const bool upper = (lane_id() & 4 * kept) != 0;
#pragma unroll
    for (int i = 0; i < kept; ++i) {
      const float other = __shfl_xor_sync(kAllLanes, upper ? sums[i] : sums[kept + i], 4 * kept);
      sums[i] = (upper ? sums[kept + i] : sums[i]) + other;
    }
  }
  return warp_sum<4>(sums[0]);
}

__device__ inline float add_product(float sum, const Octet& a, const Octet& b) {
#pragma unroll
  for (int i = 0; i < kOctet; ++i) sum = fmaf(a[i], b[i], sum);
  return sum;
}

// The parts of the experts from `first` on, without the norm's factor.
__device__ inline void store_parts(const Route& route, int row, int first, float* parts) {
  const int experts = route.router.rows;
  const int width = route.router.cols;
  const Input router{route.router.data, scalar_of(route.router.encoding), width};
  const bool shares = first == 0 && route.shared_gate != nullptr;
  float sums[kTeamRows] = {};
  float shared = 0;
  float squares = 0;
  for (int span = 0; span < width; span += kSpan) {
    const int col = span + threadIdx.x % kTeam * kOctet;
    RawOctet raw[kTeamRows];
#pragma unroll
    for (int i = 0; i < kTeamRows; ++i) {
      raw[i] = fetch_octet(row_of(router, min(first + i, experts - 1)), col, width);
    }
    const Octet norm_weight = load_octet({route.norm_weight}, col, width);
    const Octet shared_gate = load_octet({route.shared_gate}, col, shares ? width : 0);
    await_previous_kernel();
    Octet x = load_octet(row_of(route.x, row), col, width);
    squares = add_product(squares, x, x);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) x[i] *= norm_weight[i];
    shared = add_product(shared, shared_gate, x);
#pragma unroll
    for (int i = 0; i < kTeamRows; ++i) {
      sums[i] = add_product(sums[i], unpack(raw[i], router.type), x);
    }
  }
  float* mine = parts + threadIdx.x % kTeam / kWarp;
  const float sum = scattered_warp_sum(sums);
  const int expert = first + lane_id() / 4;
  if (lane_id() % 4 == 0 && expert < experts) mine[expert * kLogitParts] = sum;
  if (first > 0) return;
  shared = warp_sum(shared);
  squares = warp_sum(squares);
  if (lane_id() < 2) mine[(experts + lane_id()) * kLogitParts] = lane_id() == 0 ? shared : squares;
}

// The teams of a row's blocks take the experts in turn.
__device__ inline void store_all_parts(const Route& route, int row, float* parts) {
  const int teams = blockDim.x / kTeam;
  const int first = (blockIdx.x * teams + warp_id() / kLogitParts) * kTeamRows;
  for (int next = first; next < route.router.rows; next += gridDim.x * teams * kTeamRows) {
    store_parts(route, row, next, parts);
  }
  await_previous_kernel();
}

// By a whole block. An expert's rank is the number that are ahead of it, which four lanes count.
__device__ inline void choose(const Route& route, int row, const float* parts) {
  __shared__ float logits[kMaxExperts + 1];
  __shared__ uint32_t keys[kMaxExperts + 1];
  __shared__ int ranked[kMaxUsedExperts];
  const int experts = route.router.rows;
  const auto total_of = [&](int line) {
    const Octet values = load_octet({parts + line * kLogitParts}, 0, kLogitParts);
    return ((values[0] + values[1]) + (values[2] + values[3])) +
           ((values[4] + values[5]) + (values[6] + values[7]));
  };
  for (int line = threadIdx.x; line <= experts; line += blockDim.x) {
    const float logit =
        total_of(line) * inverse_rms(total_of(experts + 1), route.router.cols, route.eps);
    logits[line] = logit;
    keys[line] = logit_key(logit);
  }
  __syncthreads();

  for (int first = 0; first < experts; first += blockDim.x / 4) {
    const int expert = first + threadIdx.x / 4;
    const uint32_t key = keys[min(expert, experts - 1)];
    int rank = 0;
#pragma unroll 8
    for (int other = lane_id() % 4; other < experts; other += 4) {
      rank += keys[other] + (other < expert ? 1 : 0) > key ? 1 : 0;
    }
    rank += __shfl_xor_sync(kAllLanes, rank, 1);
    rank += __shfl_xor_sync(kAllLanes, rank, 2);
    if (lane_id() % 4 == 0 && expert < experts && rank < route.used) ranked[rank] = expert;
  }
  __syncthreads();
  if (threadIdx.x >= kWarp) return;

  const bool chooses = lane_id() < route.used;
  const int expert = ranked[chooses ? lane_id() : 0];
  if (chooses) route.chosen[row * route.used + lane_id()] = expert;
  const float scale = route.scales != nullptr ? route.scales[expert] : 1;
  const float largest = logits[ranked[0]];
  const float power = expf(logits[expert] - largest);
  float total = route.among_chosen && chooses ? power : 0;
  for (int other = lane_id(); !route.among_chosen && other < experts; other += kWarp) {
    total += expf(logits[other] - largest);
  }
  total = warp_sum(total);
  if (chooses) route.shares[row * route.used + lane_id()] = power / total * scale;
  if (lane_id() == 0 && route.shared_share != nullptr) {
    route.shared_share[row] = sigmoid(logits[experts]);
  }
}

__global__ void __launch_bounds__(2 * kTeam)
    route_logits(const __grid_constant__ Route route, float* scratch) {
  release_next_kernel();
  store_all_parts(route, blockIdx.y, scratch + int64_t{blockIdx.y} * part_count(route));
}

__global__ void __launch_bounds__(kChoosingThreads)
    route_choose(const __grid_constant__ Route route, const float* scratch) {
  release_next_kernel();
  await_previous_kernel();
  choose(route, blockIdx.x, scratch + int64_t{blockIdx.x} * part_count(route));
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900

template <int kBlocks>
__global__ void route_cluster(const __grid_constant__ Route) {
  __trap();
}

#else

template <int kBlocks>
__global__ void __cluster_dims__(kBlocks) __launch_bounds__(kClusterThreads / kBlocks)
    route_cluster(const __grid_constant__ Route route) {
  extern __shared__ __align__(16) float gathered[];
  release_next_kernel();
  // A block's shared memory exists only once it has started.
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  store_all_parts(route, blockIdx.y, static_cast<float*>(__cluster_map_shared_rank(gathered, 0)));
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  if (blockIdx.x == 0) choose(route, blockIdx.y, gathered);
}

#endif

}  // namespace routing

void route_split(const Route& route, Queue queue, int threads) {
  using namespace routing;
  check(route);
  require(threads == kTeam || threads == 2 * kTeam, "threads", "is neither 256 nor 512");
  const dim3 grid(ceil_div(route.router.rows, threads / kTeam * kTeamRows), route.rows);
  launch(route_logits, {grid, threads}, queue, route, route.scratch.data());
  launch(route_choose, {dim3(route.rows), kChoosingThreads}, queue, route, route.scratch.data());
}

void route_cluster(const Route& route, Queue queue, int blocks) {
  check(route);
  require(blocks == 8 || blocks == 16, "blocks", "is neither 8 nor 16");
  const auto kernel = blocks == 8 ? routing::route_cluster<8> : routing::route_cluster<16>;
  if (blocks > 8) {
    ABBA_CUDA(cudaFuncSetAttribute, kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }
  launch(kernel,
         {dim3(blocks, route.rows), routing::kClusterThreads / blocks,
          routing::part_count(route) * int64_t{sizeof(float)}},
         queue, route);
}

}  // namespace abba::cuda
