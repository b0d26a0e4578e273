#pragma once

// A block takes up to 8 query heads of one KV head through one run of keys, so K and V are read
// once. This is where its heads and keys are; steps.cuh has the arithmetic.

#include "kernels/attention/scores.cuh"

namespace abba::cuda::tensor_attention {

// The grid is [row][KV head][set of 8 query heads][run].
inline dim3 grid_of(const Attention& attention, int runs) {
  const int kv_heads = attention.pool.kv_heads;
  return dim3(runs, kv_heads * ceil_div(attention.heads / kv_heads, kMmaColumns));
}

// The most keys from the start of a row's oldest page on. A window's first page may begin before
// it.
inline int64_t most_keys(const Attention& attention) {
  return attention.window > 0
             ? std::min<int64_t>(attention.batch.limit, int64_t{attention.window} + kPageSlots - 1)
             : attention.batch.limit;
}

// A block's query heads.
struct Group {
  int row;
  int kv_head;
  int first_head;
  int heads;
  bool is_first;  // of its KV head's

  __device__ Group(const Attention& attention, Splitting splitting) : row(splitting.row()) {
    const int all = attention.heads / attention.pool.kv_heads;
    const int sets = ceil_div(all, kMmaColumns);
    kv_head = blockIdx.y / sets;
    first_head = kv_head * all + blockIdx.y % sets * kMmaColumns;
    heads = min(kMmaColumns, (kv_head + 1) * all - first_head);
    is_first = blockIdx.y % sets == 0;
  }
};

// Each warp owns 64 dims. A lane has this many octets of a step's keys, and of its values.
inline constexpr int kStepOctets = kKeys * kDims / kOctet / kWarp;

// The first of the warp's dims that a lane has in its `i`th octet of a query or a key.
__device__ inline int dim_of(int i) { return (i * 4 + lane_id() % 4) * kOctet; }

// A block's way through its run, a step of two pages at a time. A warp has few others to hide
// behind, so its time is its instruction count: it reads whole pages, and masks them afterwards.
class Run {
 public:
  __device__ Run(const Attention& attention, Splitting splitting, const Group& group)
      : attention_(attention), splitting_(splitting), group_(group) {}

  // Before the previous kernel has ended: starts at a position that may be stale, on pages that are
  // the pool's, and asks the L2 for the first step's keys and values.
  __device__ void guess_start() {
    start_at(guessed_position(attention_.batch, group_.row));
    guessed_page_ = guess(page_entry());
    if (!attention_.pool.holds(guessed_page_)) guessed_page_ = 0;
    page_ = dims_in(guessed_page_);
    const uint16_t* line = slot_of(lane_id());
    if (first_ + lane_id() >= end_) return;
    prefetch_line(line);
    prefetch_line(line + attention_.pool.value_offset());
  }

  // Its loads do not depend on one another.
  __device__ bool guessed_right() const {
    const int now = attention_.batch.position(group_.row);
    return __all_sync(kAllLanes, (*page_entry() == guessed_page_) & (now == position));
  }

  __device__ void start() {
    start_at(checked_position(attention_.batch, group_.row));
    find_pages();
  }

  // Steps are counted from this one, up to kStepsAhead.
  static constexpr int kStepsAhead = kWarp / kPages / 2;
  __device__ bool has_step(int step = 0) const { return first_ + step * kKeys < end_; }

  __device__ void advance() {
    first_ += kKeys;
    page_ = page_at(lane_id() + kPages);
    if (++steps_ % kStepsAhead == 0) find_pages();
  }

  // The row's own position among this step's keys; kKeys or more if it comes later.
  __device__ int own_key() const { return position - first_; }

  // This warp's dims of a key, which is counted from this step's first.
  __device__ uint16_t* slot_of(unsigned key) const {
    return page_at(key / kPageSlots) + key % kPageSlots * slot_elements();
  }

  // Bit key_of(i) - key_of(0) is for this lane's score i. All are set in every lane, or in none.
  __device__ uint32_t visible_keys() const {
    const int key = first_ + lane_id();
    const uint32_t all = __ballot_sync(kAllLanes, key >= oldest_ && key < end_);
    return __funnelshift_r(all, all, key_of(0));
  }

  // These visit each of this lane's octets of a step: its number, and its address.

  template <class Visit>
  __device__ void each_key_octet(int step, const Visit& visit) const {
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      const uint16_t* mine =
          as_a_whole(page_at(step * kPages + page) + (lane_id() / 4 * slot_elements() + dim_of(0)));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        visit(4 * page + i, octet_at(mine + i % 2 * 4 * kOctet, i / 2 * 8));
      }
    }
  }

  template <class Visit>
  __device__ void each_value_octet(int step, const Visit& visit) const {
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      const uint16_t* mine =
          as_a_whole(page_at(step * kPages + page) +
                     ((kPageSlots + key_of(0)) * slot_elements() + lane_id() / 4 * kOctet));
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(4 * page + i, octet_at(mine, i / 2 * 8 + i % 2));
    }
  }

  // For copies, in which neighbouring lanes must have neighbouring octets: keys 4i to 4i + 3, or
  // their values.
  template <class Visit>
  __device__ void each_line_octet(int step, bool values, const Visit& visit) const {
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      const unsigned slot = (values ? kPageSlots : 0) + lane_id() / 8;
      const uint16_t* mine = as_a_whole(page_at(step * kPages + page) +
                                        (slot * slot_elements() + lane_id() % 8 * kOctet));
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(4 * page + i, octet_at(mine, 4 * i));
    }
  }

  int position;

 private:
  __device__ void start_at(int row_position) {
    position = row_position;
    const Runs runs(attention_, splitting_, position);
    first_ = runs.base + blockIdx.x * runs.length;
    oldest_ = runs.oldest;
    end_ = min(first_ + runs.length, runs.end);
  }

  __device__ const int32_t* page_entry() const {
    const unsigned key = min(first_ + lane_id() * kPageSlots, position);
    return attention_.batch.pages_of(group_.row) + key / kPageSlots;
  }

  __device__ void find_pages() {
    const int page = *page_entry();
    if (!attention_.pool.holds(page)) __trap();
    page_ = dims_in(page);
  }

  // This warp's dims of a page's first key.
  __device__ uint16_t* dims_in(int page) const {
    return attention_.pool.key(page, attention_.layer, 0, group_.kv_head) +
           threadIdx.x / kWarp * kDims;
  }

  __device__ uint16_t* page_at(int lane) const {
    return as_a_whole(reinterpret_cast<uint16_t*>(
        __shfl_sync(kAllLanes, reinterpret_cast<uintptr_t>(page_), lane)));
  }

  __device__ unsigned slot_elements() const { return attention_.pool.slot_elements(); }

  __device__ const uint4* octet_at(const uint16_t* from, unsigned slots_on) const {
    return reinterpret_cast<const uint4*>(from + slots_on * slot_elements());
  }

  const Attention& attention_;
  const Splitting splitting_;
  const Group& group_;
  int first_;  // of this step's keys
  int oldest_;
  int end_;
  unsigned steps_ = 0;
  // Lane n has the nth page from this step's first on.
  int guessed_page_;
  uint16_t* page_;
};

}  // namespace abba::cuda::tensor_attention
