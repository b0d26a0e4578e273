#include "decode/memory/paged_cache.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/common/random.hpp"

namespace abba::decode {
namespace {

// A server's table has a column for each sequence that it could hold, so a small batch is strided.
constexpr int kFewestColumns = 16;

}  // namespace

namespace {

int ring_pages_of(const AttentionShape& shape, int limit, int pass) {
  const int pages = ceil_div(limit, kPageSlots);
  if (shape.window == 0 || shape.window >= limit) return pages;
  // A pass writes all its tokens before its first one has read its window.
  return std::min(pages, ceil_div(shape.window + pass, kPageSlots) + 1);
}

}  // namespace

int64_t PagedCache::bytes(const AttentionShape& shape, int layers, int sequences, int limit) {
  const Pool pool{.layers = layers, .kv_heads = shape.kv_heads, .head_dim = shape.head_dim};
  return checked_product(
      {sequences, ring_pages_of(shape, limit, 1), pool.page_elements(), sizeof(uint16_t)},
      "the KV cache");
}

PagedCache::PagedCache(Device& device, const AttentionShape& shape, int layers, int sequences,
                       int limit, int pass)
    : device_(device),
      arena_(device),
      sequences_(sequences),
      columns_(std::max(sequences, kFewestColumns)),
      page_count_(ceil_div(limit, kPageSlots)),
      ring_pages_(ring_pages_of(shape, limit, pass)),
      pool_{.layers = layers, .kv_heads = shape.kv_heads, .head_dim = shape.head_dim} {
  const int pages = 1 + sequences * ring_pages_;  // page 0 is the sink
  const auto data = arena_.allocate<uint16_t>({pages, pool_.page_elements()}, "the KV cache");
  pool_.data = data.data();
  pool_.elements = std::ssize(data);
  map_pages();
  tabulate_rope(shape, limit);
}

void PagedCache::map_pages() {
  // Scattered, as a server's pages are once it has run for a while.
  std::vector<int32_t> physical(int64_t{sequences_} * ring_pages_);
  std::iota(physical.begin(), physical.end(), 1);
  std::ranges::sort(physical, {}, [](int32_t page) { return random_bits(0, page); });

  std::vector<int32_t> table(int64_t{page_count_} * columns_, -1);
  for (int sequence = 0; sequence < sequences_; ++sequence) {
    for (int page = 0; page < page_count_; ++page) {
      table[page * columns_ + sequence] = static_cast<int32_t>(host_v2p_.size());
      host_v2p_.push_back(physical[sequence * ring_pages_ + page % ring_pages_]);
    }
  }
  table_ = arena_.upload(table);
  v2p_ = arena_.upload(host_v2p_);
  pages_ = arena_.allocate<int32_t>({sequences_, page_count_}, "the page list");
}

void PagedCache::tabulate_rope(const AttentionShape& shape, int limit) {
  std::vector<float> cos;
  std::vector<float> sin;
  const bool long_rope = !shape.long_frequencies.empty() && limit > shape.short_context;
  for (int position = 0; position < limit; ++position) {
    for (const float frequency : long_rope ? shape.long_frequencies : shape.frequencies) {
      const float angle = static_cast<float>(position) * frequency;  // fp32, as in training
      cos.push_back(std::cos(angle) * shape.rope_gain);
      sin.push_back(std::sin(angle) * shape.rope_gain);
    }
  }
  cos_ = arena_.upload(cos);
  sin_ = arena_.upload(sin);
}

void PagedCache::seed(int length) {
  const int end = ceil_div(length, kPageSlots);
  for (int sequence = 0; sequence < sequences_; ++sequence) {
    for (int page = std::max(0, end - ring_pages_); page < end; ++page) {
      uint16_t* data = pool_.key(host_v2p_[sequence * page_count_ + page], 0, 0, 0);
      device_.fill({.encoding = Encoding::bf16,
                    .blocks = pool_.page_elements(),
                    .data = reinterpret_cast<std::byte*>(data),
                    .seed = random_bits(sequence, page)});
    }
  }
}

Translate PagedCache::translate(int first, int sequences) const {
  return {.rows = sequences,
          .cols = page_count_,
          .ids = table_.data() + first,
          .ids_layout = {IdType::i32, 1, columns_},
          .out = pages_.data(),
          .out_layout = {IdType::i32, page_count_, 1},
          .v2p = v2p_.data(),
          .v2p_size = std::ssize(v2p_),
          .page_size = 1};
}

}  // namespace abba::decode
