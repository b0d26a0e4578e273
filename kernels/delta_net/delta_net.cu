// Gated DeltaNet in one kernel (head.cuh).

#include "kernels/delta_net/head.cuh"

namespace abba::cuda {
namespace sliced_delta {

template <int kRegisters, bool kUsual, bool kOneToken>
__global__ void __maxnreg__(kRegisters) delta_net(DeltaNet net) {
  __shared__ Shared shared;
  release_next_kernel();
  Head<kUsual> head(net, shared);
  const int tokens = kOneToken ? 1 : net.tokens;
  const float* k = shared.channels + (kUsual ? kMaxDeltaDim : net.key_dim);
  for (int token = 0; token < tokens; ++token) {
    head.read(blockIdx.y * tokens + token);
    head.update(shared.gates.x, k, shared.change()[lane_id()]);
    if (!kOneToken) __syncthreads();
  }
  head.store();
}

}  // namespace sliced_delta

void delta_net_sliced(const DeltaNet& net, Queue queue, int registers) {
  using sliced_delta::delta_net;
  check(net);
  require(registers == 56 || registers == 128, "registers", "is neither 56 nor 128");
  launch(!sliced_delta::is_usual(net) ? delta_net<128, false, false>
         : net.tokens > 1             ? delta_net<128, true, false>
         : registers == 56            ? delta_net<56, true, true>
                                      : delta_net<128, true, true>,
         {dim3(net.value_heads, net.sequences), sliced_delta::kWarps * kWarp}, queue, net);
}

}  // namespace abba::cuda
