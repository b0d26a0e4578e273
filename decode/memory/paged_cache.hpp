#pragma once

// The KV cache of one kind of attention layer, and its RoPE tables.
//
// Each sequence has a column of virtual page ids in a table whose address never changes; every pass
// translates its columns to physical pages. Under a window, a sequence's virtual pages map onto a
// ring of physical ones.

#include "decode/memory/arena.hpp"
#include "decode/model/model.hpp"
#include "kernels/common/paging.hpp"
#include "kernels/translate/translate.hpp"

namespace abba::decode {

class PagedCache {
 public:
  // For positions below `limit`. Under a window, it keeps `pass` more keys than the window.
  PagedCache(Device& device, const AttentionShape& shape, int layers, int sequences, int limit,
             int pass);

  // What the keys and values of such a cache take.
  static int64_t bytes(const AttentionShape& shape, int layers, int sequences, int limit);

  // Gives every sequence `length` seeded tokens, which depend on neither the batch nor the limit.
  void seed(int length);

  // Fills pages() for `sequences` from `first` on.
  [[nodiscard]] Translate translate(int first, int sequences) const;

  [[nodiscard]] const Pool& pool() const { return pool_; }
  [[nodiscard]] const int32_t* pages() const { return pages_.data(); }
  [[nodiscard]] int page_count() const { return page_count_; }
  [[nodiscard]] std::span<const float> cos() const { return cos_; }
  [[nodiscard]] std::span<const float> sin() const { return sin_; }

 private:
  void map_pages();
  void tabulate_rope(const AttentionShape& shape, int limit);

  Device& device_;
  Arena arena_;
  int sequences_;
  int columns_;     // of the table
  int page_count_;  // virtual, of a sequence
  int ring_pages_;  // physical, of a sequence
  Pool pool_;
  std::vector<int32_t> host_v2p_;
  std::span<int32_t> table_, v2p_, pages_;
  std::span<const float> cos_, sin_;
};

}  // namespace abba::decode
