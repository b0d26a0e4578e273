// The polled chain of 16-bit weights for one row of x, straight from the canonical order. A block
// an SM: one warp keeps a ring of bytes full, and the others work out the norms and multiply.
//
// An item is two whole rows of weights, "upper" and "lower": neighbours, or one of each matrix.
// Long rows go alone. The items are dealt to the multipliers in turn, and each gives finished
// outputs.
//
// The bits are those of gemv/dense_tensor.cu, which cuts k into 16 parts. Here an mma's 8 rows and
// its 8 columns are both 8 of those parts, and its diagonal has their sums.

#include "kernels/chain/polled/norm.cuh"
#include "kernels/chain/polled/route.cuh"
#include "kernels/gemv/block_sums.cuh"

namespace abba::cuda {
namespace polled::dense {

// With these registers, an SM also has room for a token mixer's block.
constexpr int kMultipliers = kNormWarps;
constexpr int kThreads = (kMultipliers + 1) * kWarp;
constexpr int kRegisters = 72;

// The most items in the ring. Those with one place's barriers all go to one multiplier, which so
// sees every phase of them.
constexpr int kPlaces = 2 * kMultipliers;
constexpr int kFewestItems = 3;
constexpr int kLongestPairedRow = 16 << 10;  // bytes

// More in flight would only queue in front of the token mixer's loads, and of the polls.
constexpr int kFirstWindowBytes = 16 << 10;
constexpr int kWindowBytes = 64 << 10;

// The columns of which each lane loads an octet.
constexpr int kLoadColumns = 4 * kOctet;

struct LinkPlan : RoutedLink {
  int part_loads;
  int height;  // an item's rows of one matrix
  int item_bytes;
  int first_window;  // copies in flight, while earlier kernels run
  int window;        // and afterwards
};

struct ChainPlan : RoutedChain<LinkPlan> {
  int ring_at;
  int ring_bytes;
};

// The start of shared memory. The link's x follows it, and then the ring.
struct alignas(128) Header {
  StageBarriers places[kPlaces];
  int item_at[kPlaces];
  unsigned item_end[kPlaces];  // among all the bytes that have been through the ring
  Mailboxes mailboxes;
  float warp_sums[2][kWarp];
};

__device__ inline Header& header() { return *in_shared<Header>(0); }
__device__ inline uint4* staged_x() { return in_shared<uint4>(sizeof(Header)); }

// One thread's. An item that does not fit before the ring's end starts at its beginning.
class Producer {
 public:
  __device__ explicit Producer(const ChainPlan& chain) : chain_(chain) {}

  __device__ void request(const LinkPlan& link, int64_t output) {
    if (at_ + link.item_bytes > chain_.ring_bytes) {
      end_ += chain_.ring_bytes - at_;
      at_ = 0;
    }
    end_ += link.item_bytes;
    started_ = started_ || header().mailboxes.are_open();
    if (const unsigned window = started_ ? link.window : link.first_window;
        number_ >= released_ + window) {
      await_phase(&barriers(number_ - window).full, (number_ - window) / kPlaces);
    }
    for (; end_ - freed_ > chain_.ring_bytes || number_ == released_ + kPlaces; ++released_) {
      freed_ = header().item_end[released_ % kPlaces];
      await_phase(&barriers(released_).empty, released_ / kPlaces);
    }

    header().item_at[number_ % kPlaces] = chain_.ring_at + at_;
    header().item_end[number_ % kPlaces] = end_;
    uint64_t* full = &barriers(number_).full;
    expect_bytes(full, link.item_bytes);
    for (int side = 0; side <= link.gated; ++side) {
      bulk_copy(in_shared<std::byte>(chain_.ring_at + at_ + side * link.output_bytes),
                link.matrices[side] + output * link.output_bytes, link.output_bytes, full);
    }
    at_ += link.item_bytes;
    ++number_;
  }

 private:
  __device__ static StageBarriers& barriers(unsigned number) {
    return header().places[number % kPlaces];
  }

  const ChainPlan& chain_;
  unsigned number_ = 0;
  unsigned released_ = 0;
  unsigned end_ = 0;
  unsigned freed_ = 0;
  int at_ = 0;
  bool started_ = false;
};

__device__ inline void produce(const ChainPlan& chain) {
  prefetch_norm_weights(chain);
  Producer producer(chain);
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    for (int i = 0; i < share.outputs; ++i) producer.request(link, share.output(i));
  }
}

__device__ inline void sync_multipliers() { sync_first_threads<kMultipliers * kWarp>(); }

template <Scalar kType>
__device__ void stage_norm(const LinkPlan& link, const Share& share) {
  const BlockNorm<kType> norm(link, 0, header().mailboxes.await(), header().warp_sums);
#pragma unroll
  for (int i = 0; i < norm.kFold; ++i) {
    if (norm.col_of(i) < link.cols) staged_x()[norm.col_of(i) / kOctet] = norm.y[i];
    if (norm.is_writer(share, i)) norm.store(i);
  }
}

// An output is posted alone, and so as a whole word.
template <Scalar kType>
__device__ void stage_posted(const LinkPlan& link) {
  constexpr int kInFlight = 10;
  const std::byte* mailbox = header().mailboxes.await() + link.x_mailbox;
  sync_multipliers();  // all have done with the last x
  for (int first = 0; first < link.cols / 4; first += kInFlight * kMultipliers * kWarp) {
    const auto quad = [&](int i) { return first + i * kMultipliers * kWarp + threadIdx.x; };
    const auto exists = [&](int i) { return quad(i) < link.cols / 4; };
    uint4 words[kInFlight];
    receive(words, exists, [&](int i) { return mailbox + quad(i) * sizeof(uint4); });
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (!exists(i)) continue;
      reinterpret_cast<uint2*>(staged_x())[quad(i)] =
          first_half(pack(unpack({words[i]}, Scalar::f32), kType).low);
    }
  }
}

// The upper and the lower row's products with x. So that neighbouring parts read different banks,
// the odd ones are a load behind the even ones; the zeros that fill in change no sum.
template <Scalar kType>
__device__ float2 multiply_item(const LinkPlan& link, const uint4* upper, const uint4* lower) {
  const int behind = lane_id() / 4 % 2;
  Sums sums[2];
  int first[2];
  unsigned loads[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int octet = (half * kMmaColumns + lane_id() / 4) * link.part_loads * 4 + lane_id() % 4;
    loads[half] = max(0, min(link.part_loads, (link.cols / kOctet - octet + 3) / 4));
    first[half] = octet - 4 * behind;
  }
#pragma unroll 3
  for (int load = 0; load <= link.part_loads; ++load) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bool present = static_cast<unsigned>(load - behind) < loads[half];
      const int at = first[half] + 4 * load;
      const uint4 x = present ? staged_x()[at] : uint4{};
      const uint4 up = present ? upper[at] : uint4{};
      const uint4 low = present && lower != nullptr ? lower[at] : uint4{};
      mma<kType>(sums[half], first_half(up), first_half(low), first_half(x));
      mma<kType>(sums[half], second_half(up), second_half(low), second_half(x));
    }
  }
  float2 total = {};
#pragma unroll
  for (int part = 0; part < kDenseParts; ++part) {
    const Sums& half = sums[part / kMmaColumns];
    const int lane = part % kMmaColumns * 4 + part % kMmaColumns / 2;
    total.x += __shfl_sync(kAllLanes, half.upper[part % 2], lane);
    total.y += __shfl_sync(kAllLanes, half.lower[part % 2], lane);
  }
  return total;
}

__device__ inline void finish_item(const LinkPlan& link, int output, float2 sums) {
  std::byte* mailboxes = header().mailboxes.await();
  if (lane_id() >= link.height) return;
  const float y = activate(link.epilogue, link.cap, lane_id() == 0 ? sums.x : sums.y, sums.y);
  const int row = output * link.height + lane_id();
  if (link.y_mailbox != kNoMailbox) {
    post(mailboxes + link.y_mailbox + row * sizeof(float), __float_as_uint(y));
  }
  if (link.y != nullptr) store_one({link.y, link.y_type}, row, y);
}

template <Scalar kType>
__device__ void multiply(const ChainPlan& chain, int warp) {
  for (int i = threadIdx.x; i < chain.links[0].cols / kOctet; i += kMultipliers * kWarp) {
    staged_x()[i] = static_cast<const uint4*>(chain.x)[i];
  }
  if (warp == kMultipliers - 1) header().mailboxes.open(chain);
  unsigned number = warp;
  unsigned first = 0;
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    if (share.outputs == 0) continue;
    if (index > 0) link.has_norm ? stage_norm<kType>(link, share) : stage_posted<kType>(link);
    sync_multipliers();
#pragma unroll 1
    for (; number < first + share.outputs; number += kMultipliers) {
      StageBarriers& barriers = header().places[number % kPlaces];
      await_phase(&barriers.full, number / kPlaces);
      const uint4* upper = in_shared<uint4>(header().item_at[number % kPlaces]);
      const bool two = link.item_bytes > 2 * link.cols;
      const float2 sums =
          multiply_item<kType>(link, upper, two ? upper + link.cols / kOctet : nullptr);
      finish_item(link, share.output(number - first), sums);
      arrive(&barriers.empty);
    }
    first += share.outputs;
  }
}

template <Scalar kType>
__global__ void __maxnreg__(kRegisters) polled_dense(const __grid_constant__ ChainPlan chain) {
  const int warp = warp_id();
  if (lane_id() == 0) {
    for (int place = warp; place < kPlaces && warp < kMultipliers; place += kMultipliers) {
      init_barrier_of_warps(&header().places[place].empty, 1);
      init_counting_barrier(&header().places[place].full, 1);
    }
    if (warp == kMultipliers) header().mailboxes.init();
    show_barriers_to_copies();
  }
  __syncthreads();
  release_next_kernel();
  if (warp == kMultipliers) {
    if (lane_id() == 0) produce(chain);
    return;
  }
  await_previous_kernel();
  multiply<kType>(chain, warp);
}

OutputShape output_of(const Gemv& gemv) {
  const int64_t bytes = int64_t{2} * gemv.weights.cols;
  const int rows =
      !gemv.gated() && gemv.weights.rows % 2 == 0 && bytes <= kLongestPairedRow ? 2 : 1;
  return {rows, rows * bytes};
}

bool suits(const Link& link) {
  const Gemv& gemv = link.gemv;
  const int cols = gemv.weights.cols;
  return gemv.rows == 1 && gemv.x.type == scalar_of(gemv.weights.encoding) && cols > 0 &&
         cols % kOctet == 0 && cols <= 1 << 20 && is_aligned(gemv.weights.data) &&
         is_aligned(gemv.up.data) && gemv.group_sums == nullptr;
}

std::optional<Planned<ChainPlan>> plan_of(std::span<const Link> links, const Capabilities& device) {
  ChainPlan chain = {};
  if (!std::ranges::all_of(links, suits) ||
      !route(chain, links, device.multiprocessors, output_of, sizeof(float))) {
    return std::nullopt;
  }
  int widest = 0;
  int largest = 0;
  for (LinkPlan& link : std::span(chain.links, chain.count)) {
    link.part_loads = ceil_div(link.cols, kDenseParts * 2 * kLoadColumns) * 2;
    link.height = link.output_bytes / (2 * link.cols);
    link.item_bytes = link.output_bytes << link.gated;
    link.first_window = std::clamp(kFirstWindowBytes / link.item_bytes, 1, kPlaces);
    link.window = std::clamp(kWindowBytes / link.item_bytes, 2, kPlaces);
    widest = std::max(widest, link.cols);
    largest = std::max(largest, link.item_bytes);
  }
  chain.ring_at = sizeof(Header) + round_up(2 * widest, 128);
  chain.ring_bytes = device.shared_bytes - kMixerBytes - chain.ring_at;
  if (chain.ring_bytes < kFewestItems * largest) return std::nullopt;
  return Planned<ChainPlan>{chain, chain.ring_at + chain.ring_bytes};
}

}  // namespace polled::dense

bool can_chain_dense(std::span<const Link> links, const Capabilities& device) {
  if (!are_chainable(links, device)) return false;
  const Encoding encoding = links.front().gemv.weights.encoding;
  return (encoding == Encoding::f16 || encoding == Encoding::bf16) &&
         polled::dense::plan_of(links, device).has_value();
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void run_dense_chain(std::span<const Link> links, const Capabilities& device,
                                     std::byte* workspace, Queue queue) {
  using namespace polled::dense;
  launch_chain(polled_dense<Format<kEncoding>::kType>, plan_of(links, device).value(), kThreads,
               device.multiprocessors, workspace, queue);
}

void run_dense_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                     Queue queue) {
  check_links(links, Order::canonical);
  require(can_chain_dense(links, device), "links", "cannot run as a dense chain on this device");
  with_format(links.front().gemv.weights.encoding, "weights.encoding", [&]<SixteenBit F>(F) {
    run_dense_chain<F::kEncoding>(links, device, workspace, queue);
  });
}

}  // namespace abba::cuda
