#pragma once

// What the attention kernels share: each works out runs of a row's keys, and a second kernel merges
// a head's runs in order.

#include "kernels/attention/attention.hpp"
#include "kernels/common/memory.cuh"
#include "kernels/common/paging.cuh"

namespace abba::cuda {

// At most `most` runs, each a whole number of `unit` keys, which is a whole number of pages.
struct Splitting {
  int most;
  int unit;
  int first_row = 0;  // of a launch, whose grid has a layer for each row

  __device__ int row() const { return first_row + blockIdx.z; }

  // The most that any row of a call has.
  ABBA_PORTABLE int bound(const Attention& attention) const {
    const int runs = ceil_div(attention.batch.limit, unit);
    return runs < most ? runs : most;
  }
};

// How a row's keys are cut: by its own length, from the page of its oldest key.
struct Runs {
  int oldest;
  int end;
  int base;
  int length;

  __device__ Runs(const Attention& attention, Splitting splitting, int position) {
    oldest = attention.first_key(position);
    end = position + 1;
    base = oldest / kPageSlots * kPageSlots;
    length = round_up(ceil_div(end - base, splitting.most), splitting.unit);
  }
  __device__ int count() const { return ceil_div(end - base, length); }
};

// A run's weighted values, then its largest score and its total weight.
__device__ inline float* run_result(const Attention& attention, int head, int run) {
  const int64_t index = (int64_t{blockIdx.z} * attention.heads + head) * kMaxSplits + run;
  return attention.scratch.data() + index * run_elements(attention);
}

void check_runs(const Attention& attention, Splitting splitting);
// Launches `kernel`, which works out runs, and then the merge, for as many rows at a time as the
// scratch holds.
void attend_and_merge(void (*kernel)(Attention, Splitting), Geometry geometry,
                      const Attention& attention, Splitting splitting, Queue queue);

}  // namespace abba::cuda
