#include "decode/bench/traffic.hpp"

#include "variants/checks/problem.hpp"

namespace abba::bench {
namespace {

constexpr int64_t kF32 = 4;
constexpr int64_t kBf16 = 2;

// Of one element of each view that is given.
int64_t size_of_all(std::initializer_list<Input> views) {
  int64_t bytes = 0;
  for (const Input& view : views) bytes += view.data != nullptr ? size_of(view.type) : 0;
  return bytes;
}

int64_t moved(const Gemv& gemv) {
  Matrix weights = gemv.weights;
  weights.order = Order::canonical;
  const int64_t row =
      weights.cols * size_of_all({gemv.x}) + weights.rows * size_of_all({gemv.y, {gemv.gate}});
  return (gemv.gated() ? 2 : 1) * storage_bytes(weights) + gemv.rows * row;
}

int64_t moved(const Norm& norm) {
  return norm.width * (norm.rows * size_of_all({norm.x, norm.residual, norm.sum, norm.y}) +
                       size_of_all({{norm.weight}, {norm.branch_weight}}));
}

int64_t moved(const GatedNorm& norm) {
  return norm.head_dim * (size_of_all({norm.y, norm.z, norm.out}) * norm.rows * norm.heads + kF32);
}

int64_t moved(const Embed& embed) {
  return embed.rows * (storage_bytes(embed.table) / embed.table.rows +
                       embed.table.cols * size_of_all({embed.y}));
}

int64_t moved(const Translate& translate) {
  const auto size = [](const IdLayout& layout) { return layout.type == IdType::i32 ? 4 : 8; };
  return translate.rows * translate.cols *
         (size(translate.ids_layout) + size(translate.out_layout));
}

int64_t moved(const PoolWrite& write) {
  const int written = write.heads + 2 * write.pool.kv_heads;
  const int read = written - (write.values == ValueMode::from_keys ? write.pool.kv_heads : 0);
  return write.batch.rows() *
         (kBf16 * (read + written) * write.pool.head_dim + kF32 * write.rotary_dims);
}

int64_t moved(const Attention& attention) {
  const int64_t slots = int64_t{attention.batch.sequences} * visible_keys(attention);
  const int64_t queries = int64_t{attention.batch.rows()} * attention.heads;
  return slots * 2 * attention.pool.slot_elements() * kBf16 +
         queries * attention.pool.head_dim * (kBf16 + size_of_all({attention.gate, attention.out}));
}

int64_t moved(const DeltaNet& net) {
  const int64_t row = net.qkv_width() * size_of_all({net.qkv}) +
                      net.value_heads * (size_of_all({net.a, net.b}) +
                                         net.value_dim * size_of_all({net.z, net.out}));
  return net.sequences * (2 * kF32 * net.value_heads * net.head_state() + net.tokens * row) +
         kF32 * net.qkv_width() * kConvolutionTaps;
}

int64_t moved(const Sample& sample) { return kF32 * sample.rows * sample.vocabulary; }

int64_t moved(const Route& route) {
  return storage_bytes(route.router) + kF32 * route.router.cols +
         route.rows * (route.router.cols * size_of_all({route.x}) + 2 * kF32 * route.used);
}

int64_t moved(const ExpertGemv& gemv) {
  Matrix expert = gemv.weights;
  expert.order = Order::canonical;
  expert.rows = gemv.outputs();
  const int64_t x = expert.cols * size_of_all({gemv.x});
  const int64_t y = expert.rows * size_of_all({gemv.y, gemv.shared, {gemv.gate}});
  return (gemv.gated() ? 2 : 1) * storage_bytes(expert) * checks::experts_read(gemv) +
         gemv.rows * (gemv.summed() ? gemv.used * x + y : x + gemv.used * y);
}

}  // namespace

int64_t bytes_moved(const Call& call) {
  return std::visit([](const auto& operation) { return moved(operation); }, call);
}

int visible_keys(const Attention& attention) {
  const Batch& batch = attention.batch;
  return batch.limit - attention.first_key(batch.limit - batch.tokens);
}

}  // namespace abba::bench
