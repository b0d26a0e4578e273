#pragma once

// A block's way through its tasks, and the warps that keep its stages full. A task is the block's
// slots (gemv/slots.hpp; one for each multiplying warp) by its tiles of x, through all of k.

#include <cuda_pipeline.h>

#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemm/stage.cuh"

namespace abba::cuda::staged {

inline constexpr int kGroupWarps = 4;  // that issue one wgmma
inline constexpr int kProducers = kGroupWarps * kWarp;

struct Task {
  int first_slot;
  int first_tile;
};

template <int kXTiles>
class Tasks {
 public:
  ABBA_PORTABLE Tasks(const Job& job, int tiles, int warps)
      : warps_(warps),
        across_(ceil_div(tiles, kXTiles)),
        down_(ceil_div(slot_count(job.gemv, ceil_div(job.gemv.weights.rows, tile::kRows)), warps)),
        grouped_(job.groups.rows != nullptr) {}

  ABBA_PORTABLE int count() const { return across_ * down_; }

  // Tasks that run at one time should share what they read, through the L2.
  __device__ Task operator[](unsigned number) const {
    const unsigned inner = grouped_ ? down_ : across_;
    const int fast = number % inner;
    const int slow = number / inner;
    return {(grouped_ ? fast : slow) * warps_, (grouped_ ? slow : fast) * kXTiles};
  }

 private:
  int warps_;
  int across_;
  int down_;
  bool grouped_;
};

template <class S, int kXTiles>
struct Ring {
  std::byte* shared;
  int warps;  // that multiply
  int stages;
  int stage = 0;
  int phase = 0;

  __device__ Barriers& barriers() const { return *reinterpret_cast<Barriers*>(shared); }
  __device__ typename S::Totals& totals(int warp) const {
    return reinterpret_cast<typename S::Totals*>(&barriers() + 1)[warp];
  }
  __device__ uint64_t* full() const { return barriers().full + stage; }
  __device__ uint64_t* empty() const { return barriers().empty + stage; }

  __device__ std::byte* image(int tile) const {
    return shared + S::fixed_bytes(warps) + stage * S::bytes(kXTiles, warps) +
           tile * S::kImageBytes;
  }
  __device__ std::byte* weights(int warp) const { return image(kXTiles) + warp * S::kWarpBytes; }

  __device__ void advance() {
    if (++stage < stages) return;
    stage = 0;
    phase ^= 1;
  }

  // A multiplying thread has read all that it needs of the stage. Each says so for itself:
  // racecheck cannot follow one that speaks for its warp.
  __device__ void release() {
    arrive(empty());
    advance();
  }
};

// As in gemv/dense_tensor.cu, a row's octets are rotated to spread them over the banks.
__device__ inline uint4* dense_octet(std::byte* weights, int row, int octet) {
  return reinterpret_cast<uint4*>(weights) + row * 8 + (octet ^ row % 2 * 4);
}

// Where a thread finds each of a task's slots, with all else worked out beforehand: the producers
// have few instructions for each copy. A line is a row of tiles, or the thread's row of 16-bit
// weights.
template <class S>
class Sources {
 public:
  __device__ Sources(const Job& job, const Task& task, int thread)
      : gated_(job.gemv.gated() ? 1 : 0) {
    const Gemv& gemv = job.gemv;
    const int lines = S::kIsDense ? gemv.weights.rows : ceil_div(gemv.weights.rows, tile::kRows);
    const int before =
        job.groups.matrices != nullptr ? job.groups.matrices[task.first_tile] * lines : 0;
    matrices_[0] = gemv.weights.data;
    matrices_[1] = gemv.gated() ? gemv.up.data : gemv.weights.data;
    first_ = before + (task.first_slot >> gated_) * kSlotLines + (S::kIsDense ? thread / 8 : 0);
    last_ = before + lines - 1;
    if constexpr (S::kIsDense) {
      line_bytes = gemv.weights.cols * S::Format::kBytes;
    } else {
      line_bytes = static_cast<unsigned>(tile_row_bytes<typename S::Tile>(gemv));
    }
  }

  // `at` bytes along the line of a warp's slot.
  __device__ const std::byte* of(unsigned warp, unsigned at) const {
    const unsigned line = min(first_ + (warp >> gated_) * kSlotLines, last_);
    return (warp % 2 == 0 ? matrices_[0] : matrices_[1]) + (uint64_t{line} * line_bytes + at);
  }

  unsigned line_bytes;

 private:
  static constexpr int kSlotLines = S::kIsDense ? tile::kRows : 1;
  const std::byte* matrices_[2];
  int gated_;
  unsigned first_;
  unsigned last_;
};

// With kBulk, whatever is in one piece goes by a bulk copy. All else is copied 16 bytes a thread.
template <class S, int kXTiles, bool kBulk>
class Producer {
 public:
  static constexpr bool kCopiesOctets = !kBulk || S::kIsDense;
  static constexpr int kArrivals = (kCopiesOctets ? kProducers : 0) + (kBulk ? 1 : 0);

  __device__ Producer(const Job& job, Ring<S, kXTiles> ring)
      : job_(job), ring_(ring), thread_(threadIdx.x % kProducers) {}

  __device__ void run(const Tasks<kXTiles>& tasks) {
    if (!kCopiesOctets && thread_ >= kWarp) return;
#pragma unroll 1
    for (int number = blockIdx.x; number < tasks.count(); number += gridDim.x) {
      const Task task = tasks[number];
      const Sources<S> sources(job_, task, thread_);
      const std::byte* images[kBulk ? 1 : kXTiles];  // with bulk copies, a thread has one
#pragma unroll
      for (int i = 0; i < (kBulk ? 1 : kXTiles); ++i) {
        images[i] = S::image(job_, min(task.first_tile + (kBulk ? thread_ : i), job_.tiles - 1), 0);
      }
#pragma unroll 1
      for (int stage = 0; stage < S::count(job_); ++stage) {
        await_phase(ring_.empty(), ring_.phase - 1);
        // With one pair of blocks a stage, a warp may free it before it has used the sums of x.
        if constexpr (kBulk && !S::kIsDense) {
          if (S::kBlocks == 2) show_barriers_to_copies();
        }
        fill(sources, images, stage);
        if (kCopiesOctets) arrive_after_copies(ring_.full());
        ring_.advance();
      }
    }
    if (kCopiesOctets) {  // a thread must outlive its copies
      __pipeline_commit();
      __pipeline_wait_prior(0);
    }
  }

 private:
  static constexpr int kImageBytes = S::kImageBytes;
  static constexpr int kWarpBytes = S::kWarpBytes;

  __device__ void fill(const Sources<S>& sources, const std::byte* const* images, int stage) const {
    const unsigned at = stage * kWarpBytes;
    const int bytes = S::kIsDense ? 0 : min(unsigned{kWarpBytes}, sources.line_bytes - at);
    if constexpr (kBulk) {
      if (thread_ == 0) expect_bytes(ring_.full(), kXTiles * kImageBytes + ring_.warps * bytes);
      __syncwarp();
      if (thread_ < kXTiles)
        bulk_copy_to_reuse(ring_.image(thread_), images[0] + stage * kImageBytes, kImageBytes,
                           ring_.full());
    } else {
#pragma unroll
      for (int i = 0; i < kXTiles; ++i)
        copy_octets<kImageBytes>(ring_.image(i), images[i] + stage * kImageBytes, kImageBytes);
    }

    if constexpr (S::kIsDense) {
      // A thread has the same octet of each slot. Past the end of k it is zeros.
      const unsigned mine = (stage * S::kCols + thread_ % 8 * kOctet) * S::Format::kBytes;
      const bool present = mine < sources.line_bytes;
      auto* to =
          reinterpret_cast<std::byte*>(dense_octet(ring_.weights(0), thread_ / 8, thread_ % 8));
      for_each_warp([&](int warp) {
        copy_16_bytes_or_zeros(to + warp * kWarpBytes, sources.of(warp, present ? mine : 0),
                               present);
      });
    } else if constexpr (kBulk) {
      if (thread_ < ring_.warps)
        bulk_copy_to_reuse(ring_.weights(thread_), sources.of(thread_, at), bytes, ring_.full());
    } else {
      for_each_warp([&](int warp) {
        copy_octets<kWarpBytes>(ring_.weights(warp), sources.of(warp, at), bytes);
      });
    }
  }

  template <class Visit>
  __device__ void for_each_warp(const Visit& visit) const {
#pragma unroll 1
    for (unsigned group = 0; group < ring_.warps / kGroupWarps; ++group) {
#pragma unroll
      for (int i = 0; i < kGroupWarps; ++i) visit(group * kGroupWarps + i);
    }
  }

  template <int kMostBytes>
  __device__ void copy_octets(std::byte* to, const std::byte* from, int bytes) const {
    const int mine = thread_ * sizeof(uint4);
#pragma unroll
    for (int at = 0; at < kMostBytes; at += kProducers * sizeof(uint4)) {
      if (at + mine < bytes)
        __pipeline_memcpy_async(to + mine + at, from + mine + at, sizeof(uint4));
    }
  }

  const Job& job_;
  Ring<S, kXTiles> ring_;
  int thread_;
};

}  // namespace abba::cuda::staged
