#include "decode/bench/rotation.hpp"

#include <algorithm>

#include "decode/bench/traffic.hpp"

namespace abba::bench {
namespace {

constexpr int64_t kAssumedCache = 32 << 20;  // where the device does not say
constexpr int64_t kColdCaches = 4;
// A GPU needs a longer sample, to hide the events that time it.
constexpr int64_t kGpuCaches = 32;
constexpr int64_t kMostCopies = 1 << 14;

// A lookup reads the same bytes from any table, and a small one leaves room for many copies.
Call with_small_table(Call shape) {
  if (auto* embed = std::get_if<Embed>(&shape)) {
    embed->table.rows = std::min(embed->table.rows, checks::kRowPeriod);
  }
  return shape;
}

int64_t pool_elements(const Attention& attention, int64_t pages_a_sequence) {
  return attention.batch.sequences * pages_a_sequence * 2 * attention.pool.value_offset();
}

}  // namespace

Rotation::Rotation(Device& device, const Call& shape, Order order) : device_(device) {
  checks::Problem problem(with_small_table(shape));
  checks::Stage stage(device, problem, {.items = problem.items()}, order);
  const auto* attention = std::get_if<Attention>(&shape);
  const int64_t pages =
      attention != nullptr ? ceil_div(visible_keys(*attention), kPageSlots) + 1 : 0;
  const int64_t copy_bytes =
      stage.bytes() + (attention != nullptr ? 2 * pool_elements(*attention, pages) : 0);

  const int64_t cache = device.cache_bytes() > 0 ? device.cache_bytes() : kAssumedCache;
  const int64_t caches = device.capabilities().backend == Backend::cuda ? kGpuCaches : kColdCaches;
  const int64_t copies = std::clamp<int64_t>(
      std::min(ceil_div(caches * cache, copy_bytes), device.free_bytes() / 2 / copy_bytes), 1,
      kMostCopies);
  std::byte* memory = memory_.emplace_back(device.allocate(copies * stage.bytes())).get();
  for (int64_t i = 0; i < copies; ++i) calls_.push_back(stage.copy_to(memory + i * stage.bytes()));
  if (attention != nullptr) give_real_pools(pages);

  if (copies * bytes_moved(shape) < (kColdCaches - 1) * cache) {
    flush_bytes_ = round_up<int64_t>(2 * cache, 256);
    memory_.push_back(device.allocate(flush_bytes_));
  }
  device.synchronize();
}

// A check's long context reuses a few pages, which would stay in the cache. Here every sequence is
// as long as the limit, on pages of its own.
void Rotation::give_real_pools(int64_t pages_a_sequence) {
  const Attention first = std::get<Attention>(calls_.front());
  const Batch& batch = first.batch;
  std::vector<int32_t> table;
  for (int64_t i = 0; i < int64_t{batch.sequences} * batch.page_count; ++i) {
    table.push_back(static_cast<int32_t>(i / batch.page_count * pages_a_sequence +
                                         i % batch.page_count % pages_a_sequence));
  }
  const std::vector<int32_t> starts(batch.sequences, batch.limit - batch.tokens);
  const std::byte* pages = memory_.emplace_back(device_.upload(table)).get();
  const std::byte* start = memory_.emplace_back(device_.upload(starts)).get();

  const int64_t elements = pool_elements(first, pages_a_sequence);
  std::byte* pools = memory_.emplace_back(device_.allocate(2 * elements * launches())).get();
  device_.fill({.encoding = Encoding::bf16, .blocks = elements * launches(), .data = pools});
  for (int64_t i = 0; i < launches(); ++i) {
    auto& attention = std::get<Attention>(calls_[i]);
    attention.batch.pages = reinterpret_cast<const int32_t*>(pages);
    attention.batch.start = reinterpret_cast<const int32_t*>(start);
    attention.pool.data = reinterpret_cast<uint16_t*>(pools) + i * elements;
    attention.pool.elements = elements;
    attention.pool.layers = 1;
    attention.layer = 0;
  }
}

decode::Schedule Rotation::schedule(const Variant& variant, bool overlap) const {
  decode::Schedule schedule{.queue = device_.queue()};
  schedule.queue.overlap = overlap;
  for (const Call& call : calls_) {
    schedule.tasks.push_back({{variant.name}, [&](Queue queue) { variant.run(call, queue); }});
  }
  return schedule;
}

double Rotation::time(const std::function<void()>& launch_all) {
  if (flush_bytes_ > 0) {
    // Both, since a GPU's streaming reads and a CPU's large writes each spare the cache.
    device_.clear(memory_.back().get(), flush_bytes_, 1);
    device_.stream_through(memory_.back().get(), flush_bytes_);
  }
  return device_.time(launch_all);
}

}  // namespace abba::bench
