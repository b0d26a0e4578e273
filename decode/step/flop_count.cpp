#include "decode/step/flop_count.hpp"

#include <algorithm>

namespace abba::decode {
namespace {

int64_t flop_count_of(const auto& /*call*/, std::span<const int> /*starts*/) { return 0; }

int64_t flop_count_of(const Gemv& gemv, std::span<const int> /*starts*/) {
  return int64_t{gemv.gated() ? 4 : 2} * gemv.rows * gemv.weights.rows * gemv.weights.cols;
}

int64_t flop_count_of(const Route& route, std::span<const int> /*starts*/) {
  return int64_t{2} * route.rows * route.router.rows * route.router.cols;
}

int64_t flop_count_of(const ExpertGemv& gemv, std::span<const int> /*starts*/) {
  return int64_t{gemv.gated() ? 4 : 2} * gemv.choices() * gemv.outputs() * gemv.weights.cols;
}

// The keys that the first `tokens` of a sequence see, added up.
int64_t keys_seen(int64_t tokens, int window) {
  const int64_t growing = window > 0 ? std::min<int64_t>(tokens, window) : tokens;
  return growing * (growing + 1) / 2 + (tokens - growing) * window;
}

// A multiply-add for each element of a key that a head sees, and one for each of its value.
int64_t flop_count_of(const Attention& attention, std::span<const int> starts) {
  int64_t keys = 0;
  for (const int start : starts) {
    keys += keys_seen(start + attention.batch.tokens, attention.window) -
            keys_seen(start, attention.window);
  }
  return 4 * keys * attention.heads * attention.pool.head_dim;
}

// Each element of the state decays, and has a multiply-add with the key, the update and the query.
int64_t flop_count_of(const DeltaNet& net, std::span<const int> /*starts*/) {
  return int64_t{7} * net.sequences * net.tokens * net.value_heads * net.key_dim * net.value_dim;
}

}  // namespace

int64_t flop_count(std::span<const Launch> launches, std::span<const int> starts) {
  int64_t count = 0;
  for (const Launch& launch : launches) {
    count += std::visit([&](const auto& call) { return flop_count_of(call, starts); }, launch.call);
  }
  return count;
}

}  // namespace abba::decode
