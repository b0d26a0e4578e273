#include "kernels/chain/deferred_delta.hpp"
#include "kernels/delta_net/head.cuh"

namespace abba::cuda {
namespace sliced_delta {

// What a token does to a head's S. All zeros changes nothing.
struct Update {
  static constexpr uint32_t kOne = 0x3F800000;

  float k[kMaxDeltaDim];
  Quad change[kWarp];
  uint32_t kept;  // the retention's bits, xor those of 1
};

struct Updates {
  Update of[kDeferredTokens];
  alignas(16) uint32_t calls;  // so far, modulo kDeferredTokens
};
static_assert(sizeof(Updates) == kDeferredUpdateFloats * sizeof(float));

// With these registers, a block shares its SM with a chain's. Nothing else in a step touches S or
// the updates, so both are dealt with while the previous kernel runs.
__global__ void __maxnreg__(56) deferred_delta_net(DeltaNet net, Updates* all) {
  __shared__ Shared shared;
  __shared__ Update* vacant;  // for this token's; no register is left to hold it
  release_next_kernel();
  Updates& mine = all[int64_t{blockIdx.y} * gridDim.x + blockIdx.x];
  // The shares of S'k are not needed until the token's inputs are there.
  static_assert(sizeof(Updates) <= sizeof(shared.recalled));
  auto& staged = *reinterpret_cast<Updates*>(shared.recalled);
  const bool stages = threadIdx.x < sizeof(Updates) / sizeof(uint4);
  const uint4 word = stages ? reinterpret_cast<const uint4*>(&mine)[threadIdx.x] : uint4{};
  Head<true> head(net, shared);
  if (stages) reinterpret_cast<uint4*>(&staged)[threadIdx.x] = word;
  __syncthreads();

  // The heads take turns to store S, so every call does the same work, the first one too.
  if (threadIdx.x == 0) mine.calls = (staged.calls + 1) % kDeferredTokens;
  const unsigned held = (staged.calls + blockIdx.x) % kDeferredTokens + 1;
#pragma unroll 1
  for (int i = 0; i < held; ++i) {
    const Update& update = staged.of[i];
    head.update(__uint_as_float(update.kept ^ Update::kOne), update.k, update.change[lane_id()]);
  }
  if (held == kDeferredTokens) head.store();
  if (threadIdx.x == 0) vacant = &mine.of[held % kDeferredTokens];

  head.read(blockIdx.y);
  Update& own = *vacant;
  if (threadIdx.x < kMaxDeltaDim) own.k[threadIdx.x] = shared.channels[kMaxDeltaDim + threadIdx.x];
  if (threadIdx.x < kWarp) own.change[threadIdx.x] = shared.change()[threadIdx.x];
  if (threadIdx.x == 0) own.kept = __float_as_uint(shared.gates.x) ^ Update::kOne;
}

}  // namespace sliced_delta

bool can_defer(const DeltaNet& net) { return net.tokens == 1 && sliced_delta::is_usual(net); }

void run_deferred_delta_net(const DeltaNet& net, float* updates, Queue queue) {
  using namespace sliced_delta;
  check(net);
  require(can_defer(net), "net", "is not one token of 128 x 128 heads in f32");
  require(updates != nullptr && is_aligned(updates), "updates", "is null or not 16-byte aligned");
  launch(deferred_delta_net, {dim3(net.value_heads, net.sequences), kWarps * kWarp}, queue, net,
         reinterpret_cast<Updates*>(updates));
}

}  // namespace abba::cuda
