// The chain for any links: a block an SM. For each link a block waits for all others to finish the
// last one, puts x in shared memory (working out the norm if there is one), multiplies its items
// and writes its outputs. Meanwhile the rings keep filling.

#include "kernels/chain/ring.cuh"
#include "kernels/common/grid_barrier.cuh"
#include "kernels/norm/octets.cuh"

namespace abba::cuda {
namespace chain {

// Leaves room on an SM for the token mixer's block, which runs while the next chain's rings fill.
constexpr int kRegisters = 56;

template <class Tile>
struct Fixed {
  typename Ring<Tile>::Memory ring;
  Share shares[kMaxLinks];
  float warp_sums[2][kWarp];
};

// A link's own shared memory: x, as each lane loads it and padded to whole chunks; the sums of its
// blocks, where the caller gives them; and the sums of the items.
template <class Tile>
struct Staging {
  static constexpr int kLoads = Tile::kXLoads;
  uint4* x;
  int chunks;

  ABBA_PORTABLE int octets() const { return chunks * kLoads * kWarp; }
  ABBA_PORTABLE int group_count() const { return Tile::kTakesGroupSums ? chunks * kChunk : 0; }
  __device__ float* group_sums() const { return reinterpret_cast<float*>(x + octets()); }
  __device__ float* item_sums() const { return group_sums() + group_count(); }

  __device__ uint4& octet(int index) const {
    const int block = index / (4 * kLoads);
    const int load = block / kChunk * kLoads + index / 4 % kLoads;
    return x[load * kWarp + block % kChunk * 4 + index % 4];
  }
};

template <class Tile>
__device__ void stage_x(const Gemv& gemv, const Staging<Tile>& staging) {
  constexpr int kInFlight = 4;
  for (int first = threadIdx.x; first < staging.octets(); first += kInFlight * kThreads) {
    uint4 octets[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int col = (first + i * kThreads) * kOctet;
      octets[i] = fetch_octet({gemv.x.data, Tile::kType}, col, gemv.weights.cols).low;
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * kThreads < staging.octets()) staging.octet(first + i * kThreads) = octets[i];
    }
  }
  if (gemv.group_sums == nullptr) return;
  for (int i = threadIdx.x; i < staging.group_count(); i += kThreads) {
    staging.group_sums()[i] = i < gemv.weights.cols / Tile::kWeights ? gemv.group_sums[i] : 0;
  }
}

// Each warp's results reach global memory from one block.
template <class Tile>
__device__ void stage_norm(const Norm& norm, NormOctet<true>& octet, float (&warp_sums)[2][kWarp],
                           const Staging<Tile>& staging) {
  const int col = threadIdx.x * kOctet;
  const bool present = col < norm.width;
  const bool writes = present && threadIdx.x / kWarp % gridDim.x == blockIdx.x;
  octet.fetch_inputs(norm, 0, col);
  float branch_inverse = 1;
  if (norm.branch_weight != nullptr) {
    float leaf[1] = {};
    add_squares(leaf[0], unpack(octet.x, norm.x.type));
    branch_inverse = tree_inverse(norm, leaf, warp_sums[0]);
  }
  float leaf[1] = {};
  octet.add(norm, branch_inverse);
  if (present) add_squares(leaf[0], octet.h);
  if (writes) octet.store_sum(norm, 0, col);
  const float inverse = tree_inverse(norm, leaf, warp_sums[1]);

  if (threadIdx.x >= staging.octets()) return;
  const Octet y = present ? octet.normed(norm, inverse) : Octet{};
  staging.octet(threadIdx.x) = pack(y, Tile::kType).low;
  if (writes) store_octet<true>(norm.y, col, norm.width, y);
  if (!Tile::kTakesGroupSums || norm.group_sums == nullptr) return;
  const float sum = group_sum(norm, y);
  if (col % Tile::kWeights == 0) staging.group_sums()[col / Tile::kWeights] = sum;
  if (writes) store_group_sum(norm, 0, col, sum);
}

template <class Tile>
__device__ void multiply_items(const Gemv& gemv, const Share& share, int warp, Ring<Tile>& ring,
                               const Staging<Tile>& staging) {
  constexpr int kLoads = Staging<Tile>::kLoads;
  for (int item = warp; item < share.items(); item += kWarps) {
    const auto [weights, chunk, slot] = ring.front();
    typename Tile::X x;
#pragma unroll
    for (int j = 0; j < kLoads; ++j) x[j] = staging.x[(chunk * kLoads + j) * kWarp + lane_id()];
    GroupSums<Tile> x_sums;
    if (!Tile::kTakesGroupSums || gemv.group_sums == nullptr) {
      x_sums = sums_of_x<Tile>(x);
    } else {
      const float* given = staging.group_sums() + chunk * kChunk + lane_block();
      x_sums.of[0] = {{given[0], given[1]}};
    }
    const Chunk<Tile, true> tiles{weights, gemv.weights.cols / Tile::kWeights - chunk * kChunk};
    multiply_one_row(
        tiles, [&](int block) { return tiles.codes(block); }, x, x_sums,
        share.sums.at(staging.item_sums(), chunk, slot, 0));
    ring.pop();
  }
}

template <class Tile>
__global__ void __maxnreg__(kRegisters) chained_gemvs(const __grid_constant__ Chain chain) {
  extern __shared__ __align__(128) std::byte shared[];
  auto& fixed = *reinterpret_cast<Fixed<Tile>*>(shared);
  const int warp = warp_id();

  // Prologue: divide the work, and fill the rings while the previous kernel still runs.
  if (threadIdx.x < chain.count) {
    fixed.shares[threadIdx.x] = Share::of<Tile>(chain.gemvs[threadIdx.x], blockIdx.x, gridDim.x);
  }
  Ring<Tile> ring(chain, fixed.shares, fixed.ring, warp);
  release_next_kernel();
  ring.fill();

#pragma unroll 1
  for (int link = 0; link < chain.count; ++link) {
    const Norm& norm = chain.norms[link];
    const Gemv& gemv = chain.gemvs[link];
    Share share = fixed.shares[link];
    share.sums.columns = 1;  // as it is, but now the compiler knows
    const Staging<Tile> staging{reinterpret_cast<uint4*>(&fixed + 1), share.sums.parts};

    // Wait for the link's inputs. The norm's weights depend on nothing, and are fetched meanwhile.
    NormOctet<true> octet = {};
    octet.fetch_weights(norm, threadIdx.x * kOctet);
    link == 0 ? await_previous_kernel() : await_all_blocks(chain.arrivals);

    // Stage: every block puts all of x in its shared memory.
    norm.rows > 0 ? stage_norm(norm, octet, fixed.warp_sums, staging) : stage_x(gemv, staging);
    __syncthreads();

    // Multiply: each warp takes its items from its ring.
    multiply_items(gemv, share, warp, ring, staging);

    // Reduce: add the items' sums in order, and write the block's outputs.
    share.sums.finish(gemv, staging.item_sums(), share.first_slot, 0);
  }
}

template <class Tile>
int64_t shared_bytes(std::span<const Link> links, int blocks) {
  int64_t most = 0;
  for (const Link& link : links) {
    const BlockSums sums = Share::of<Tile>(link.gemv, 0, blocks).sums;  // the largest share
    const Staging<Tile> staging{nullptr, sums.parts};
    const int64_t floats = staging.group_count() + int64_t{sums.slots} * sums.parts * tile::kRows;
    most = std::max<int64_t>(most, staging.octets() * sizeof(uint4) + floats * sizeof(float));
  }
  return sizeof(Fixed<Tile>) + most;
}

template <class Tile>
bool fits(std::span<const Link> links, const Capabilities& device) {
  int64_t items = 0;
  for (const Link& link : links) {
    const BlockSums sums = Share::of<Tile>(link.gemv, 0, device.multiprocessors).sums;
    items += ceil_div<int64_t>(int64_t{sums.slots} * sums.parts, kWarps);
  }
  return items <= kMaxItems &&
         shared_bytes<Tile>(links, device.multiprocessors) <= device.shared_bytes;
}

bool feeds(const Norm& norm, const Gemv& gemv) {
  return norm.rows == gemv.rows && norm.width == gemv.weights.cols &&
         norm.width <= kMaxChainedNorm && is_whole(norm) && norm.y.data == gemv.x.data &&
         norm.y.type == gemv.x.type && norm.group_sums == gemv.group_sums &&
         norm.y.data != norm.x.data &&
         (norm.sum.data == nullptr ||
          (norm.sum.data != norm.residual.data && norm.sum.data != norm.x.data));
}

}  // namespace chain

bool are_chainable(std::span<const Link> links, const Capabilities& device) {
  if (links.empty() || links.size() > kMaxLinks || device.architecture < 90) return false;
  if (links.size() > 1 && device.shared_with_others) return false;
  const Gemv& first = links.front().gemv;
  return std::ranges::all_of(links, [&](const Link& link) {
    return link.gemv.rows == first.rows && link.gemv.weights.encoding == first.weights.encoding &&
           (!link.norm || chain::feeds(*link.norm, link.gemv));
  });
}

void check_links(std::span<const Link> links, Order order) {
  for (const Link& link : links) {
    if (link.norm) check(*link.norm);
    check(link.gemv, order);
  }
}

bool can_chain(std::span<const Link> links, const Capabilities& device) {
  const auto suits = [](const Link& link) {
    return link.gemv.rows == 1 && can_be_tiled(link.gemv.weights);
  };
  return are_chainable(links, device) && std::ranges::all_of(links, suits) &&
         with_format<bool>(
             links.front().gemv.weights.encoding, "weights.encoding",
             [&]<Tiled F>(F) { return chain::fits<TileProduct<F::kEncoding>>(links, device); });
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void run_chain(std::span<const Link> links, uint64_t* arrivals, Queue queue,
                               int blocks) {
  using Tile = TileProduct<kEncoding>;
  chain::Chain chain{.count = static_cast<int>(links.size()),
                     .arrivals = reinterpret_cast<unsigned long long*>(arrivals)};
  for (int i = 0; i < chain.count; ++i) {
    chain.norms[i] = links[i].norm.value_or(Norm{});
    chain.gemvs[i] = links[i].gemv;
  }
  launch(chain::chained_gemvs<Tile>,
         {dim3(blocks), chain::kThreads, chain::shared_bytes<Tile>(links, blocks)}, queue, chain);
}

void run_chain(std::span<const Link> links, uint64_t* arrivals, Queue queue) {
  int index = 0;
  cudaFuncAttributes compiled{};  // all are compiled for the same architectures
  ABBA_CUDA(cudaFuncGetAttributes, &compiled, chain::chained_gemvs<TileProduct<Encoding::pq2_0>>);
  Capabilities device{Backend::cuda, compiled.ptxVersion};
  ABBA_CUDA(cudaGetDevice, &index);
  ABBA_CUDA(cudaDeviceGetAttribute, &device.multiprocessors, cudaDevAttrMultiProcessorCount, index);
  ABBA_CUDA(cudaDeviceGetAttribute, &device.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
            index);
  check_links(links, Order::tiles);
  require(can_chain(links, device), "links", "cannot be chained on this device");
  require(arrivals != nullptr || links.size() == 1, "arrivals", "is null");
  with_format(links.front().gemv.weights.encoding, "weights.encoding", [&]<Tiled F>(F) {
    run_chain<F::kEncoding>(links, arrivals, queue, device.multiprocessors);
  });
}

}  // namespace abba::cuda
