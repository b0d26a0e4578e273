// 16-bit GEMVs on tensor cores, straight from the canonical order: an mma does not mind the order
// of k as long as x agrees, so each lane simply loads consecutive weights.
//
// A block takes a 16-row tile (or one of each matrix) with k cut into a fixed number of parts. Its
// warps share the parts out, so their number does not change the bits. Each warp keeps a ring of
// asynchronous copies in flight, which fills before the previous kernel has ended. In the `ahead`
// version the last blocks also start on the next GEMV's weights, to bridge the gap between the two.

#include <cuda_pipeline.h>

#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemv/block_sums.cuh"

namespace abba::cuda {
namespace dense_mma {

constexpr int kParts = kDenseParts;
constexpr int kStep = 64;  // columns: a 128-byte line of each row
constexpr int kStages = 3;

// A step of one tile. Row r's octets are rotated by 4(r mod 2), to spread them over the banks.
struct Stage {
  uint4 octets[tile::kRows][kStep / kOctet];
  __device__ uint4& at(int row, int octet) { return octets[row][octet ^ row % 2 * 4]; }
};

// A warp's way through its parts, a step at a time. Steps past the end of k are empty.
struct Walk {
  int item;  // a slot's part
  int step = 0;

  __device__ int slot() const { return item / kParts; }
  __device__ int part() const { return item % kParts; }
  __device__ int col(int steps) const { return (part() * steps + step) * kStep; }
  __device__ void advance(int steps) {
    if (++step < steps) return;
    step = 0;
    item += blockDim.x / kWarp;
  }
};

// The last `blocks` blocks each prefetch `pieces` of the next GEMV's weights.
struct Handover {
  static constexpr int kPieceBytes = 4096;
  const std::byte* weights;
  int blocks;
  int pieces;

  __device__ void prefetch() const {
    const int turn = gridDim.x - 1 - blockIdx.x;
    if (turn >= blocks || threadIdx.x >= pieces) return;
    bulk_prefetch(weights + (turn * pieces + threadIdx.x) * kPieceBytes, kPieceBytes);
  }
};

template <bool kAligned, bool kAhead>
__device__ void request(Stage& stage, const Gemv& gemv, int slot, int first_col) {
  const Matrix& matrix = slot_matrix(gemv, slot);
  const int octet = lane_id() % 8;
  const int col = first_col + octet * kOctet;
#pragma unroll
  for (int row = lane_id() / 8, i = 0; i < 4; ++i, row += 4) {
    const int64_t index = min(slot_index(gemv, slot) * tile::kRows + row, matrix.rows - 1);
    const auto* from = reinterpret_cast<const uint16_t*>(matrix.data) + index * matrix.cols + col;
    if (kAhead && col < matrix.cols) {
      copy_16_bytes_read_once(&stage.at(row, octet), from);
    } else if (kAligned && col < matrix.cols) {
      __pipeline_memcpy_async(&stage.at(row, octet), from, sizeof(uint4));
    } else {
      stage.at(row, octet) = kAligned ? uint4{} : load_narrow(from, matrix.cols - col);
    }
  }
}

template <bool kAligned>
__device__ uint4 load_x(const Gemv& gemv, int row, int col) {
  const void* at = offset(row_of(gemv.x, row), col).data;
  if constexpr (kAligned) return col < gemv.weights.cols ? *static_cast<const uint4*>(at) : uint4{};
  return load_narrow(at, gemv.weights.cols - col);
}

template <Scalar kType, int kSets, bool kAligned, bool kAhead = false>
__global__ void __launch_bounds__(kParts* kWarp, kAhead ? 2 : 0)
    dense_tensor(const __grid_constant__ Gemv gemv, Handover handover) {
  extern __shared__ __align__(128) float shared[];
  const BlockSums block{slots_per_output(gemv), kSets * kMmaColumns, kParts};
  const int first_slot = block.first_slot(gemv);
  const int first_row = block.first_row(gemv);
  const int steps = ceil_div(gemv.weights.cols, kParts * kStep);
  Walk now{warp_id()};
  Walk ahead = now;
  Stage* ring = reinterpret_cast<Stage*>(shared + block.floats()) + now.item * kStages;
  const auto request_next = [&](Stage& stage) {
    if (ahead.slot() < block.slots) {
      request<kAligned, kAhead>(stage, gemv, first_slot + ahead.slot(), ahead.col(steps));
    }
    __pipeline_commit();
    ahead.advance(steps);
  };
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage) request_next(ring[stage]);
  await_previous_kernel();

  Sums sums[kSets];
  for (int stage = 0; now.slot() < block.slots; stage = stage + 1 == kStages ? 0 : stage + 1) {
    uint4 x[kSets][2];
#pragma unroll
    for (int i = 0; i < 2 * kSets; ++i) {
      x[i / 2][i % 2] = load_x<kAligned>(gemv, lane_row(gemv, first_row, i / 2),
                                         now.col(steps) + (i % 2 * 4 + lane_id() % 4) * kOctet);
    }
    __pipeline_wait_prior(kStages - 1);
    __syncwarp();
    uint4 upper[2];
    uint4 lower[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      upper[i] = ring[stage].at(lane_id() / 4, i * 4 + lane_id() % 4);
      lower[i] = ring[stage].at(lane_id() / 4 + 8, i * 4 + lane_id() % 4);
    }
    __syncwarp();
    request_next(ring[stage]);
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        mma<kType>(sums[set], first_half(upper[i]), first_half(lower[i]), first_half(x[set][i]));
        mma<kType>(sums[set], second_half(upper[i]), second_half(lower[i]), second_half(x[set][i]));
      }
      if (now.step + 1 < steps) continue;
      block.put(shared, now.part(), now.slot(), set, sums[set]);
      sums[set] = {};
    }
    now.advance(steps);
  }
  // Not sooner: the next GEMV's few blocks would crowd onto the SMs that come free first.
  release_next_kernel();
  if (kAhead) handover.prefetch();
  block.finish(gemv, shared, first_slot, first_row);
}

int64_t shared_bytes(const BlockSums& block, int warps) {
  return block.floats() * sizeof(float) + warps * kStages * sizeof(Stage);
}

bool is_all_aligned(const Gemv& gemv) {
  return is_whole(gemv.x, gemv.weights.cols) && is_aligned(gemv.weights.data) &&
         (!gemv.gated() || is_aligned(gemv.up.data));
}

// Checks the call, and visits the format of its weights.
template <class Visit>
void with_checked(const Gemv& gemv, int warps, const Visit& visit) {
  check(gemv, Order::canonical);
  require_within(warps, 1, kParts, "warps");
  with_format(gemv.weights.encoding, "weights.encoding", [&]<SixteenBit F>(F format) {
    require(gemv.x.type == F::kType, "x.type", "is not the weights' type");
    visit(format);
  });
}

}  // namespace dense_mma

template <Encoding kEncoding>
ABBA_PER_FORMAT void dense_tensor(const Gemv& gemv, Queue queue, int warps) {
  constexpr Scalar kType = Format<kEncoding>::kType;
  const bool aligned = dense_mma::is_all_aligned(gemv);
  const int sets = aligned && gemv.rows > kMmaColumns ? 2 : 1;
  const BlockSums block{slots_per_output(gemv), sets * kMmaColumns, dense_mma::kParts};
  launch(!aligned    ? dense_mma::dense_tensor<kType, 1, false>
         : sets == 1 ? dense_mma::dense_tensor<kType, 1, true>
                     : dense_mma::dense_tensor<kType, 2, true>,
         {block.blocks(gemv), warps * kWarp, dense_mma::shared_bytes(block, warps)}, queue, gemv,
         dense_mma::Handover{});
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void dense_tensor_ahead(const Gemv& gemv, Queue queue, int megabytes) {
  using dense_mma::Handover;
  using dense_mma::kParts;
  if (!dense_mma::is_all_aligned(gemv) || gemv.rows > kMmaColumns) {
    return dense_tensor<kEncoding>(gemv, queue, kParts);
  }
  const BlockSums block{slots_per_output(gemv), kMmaColumns, kParts};
  const int last = std::min<int>(block.blocks(gemv), current_multiprocessors());
  const int64_t pieces =
      std::min(queue.next.bytes, int64_t{megabytes} << 20) / Handover::kPieceBytes / last;
  launch(dense_mma::dense_tensor<Format<kEncoding>::kType, 1, true, true>,
         {block.blocks(gemv), kParts * kWarp, dense_mma::shared_bytes(block, kParts)}, queue, gemv,
         Handover{static_cast<const std::byte*>(queue.next.data), last, static_cast<int>(pieces)});
}

void dense_tensor(const Gemv& gemv, Queue queue, int warps) {
  dense_mma::with_checked(gemv, warps,
                          [&]<class F>(F) { dense_tensor<F::kEncoding>(gemv, queue, warps); });
}

void dense_tensor_ahead(const Gemv& gemv, Queue queue, int megabytes) {
  require_within(megabytes, 0, 64, "megabytes");
  dense_mma::with_checked(gemv, dense_mma::kParts, [&]<class F>(F) {
    dense_tensor_ahead<F::kEncoding>(gemv, queue, megabytes);
  });
}

int64_t dense_tensor_shared_bytes(const Gemv& gemv, int warps) {
  const int columns = (gemv.rows > kMmaColumns ? 2 : 1) * kMmaColumns;
  return dense_mma::shared_bytes({slots_per_output(gemv), columns, dense_mma::kParts}, warps);
}

}  // namespace abba::cuda
