// The host checks: a valid call with one field spoiled is refused, in a line that starts with it.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "kernels/layout/relayout.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/problem.hpp"
#include "variants/registry.hpp"

namespace abba::checks {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max() / 2;
constexpr Capabilities kCpuAndGpu[] = {{},
                                       {.backend = Backend::cuda,
                                        .architecture = 90,
                                        .multiprocessors = 132,
                                        .shared_bytes = 227 << 10}};

template <class T>
T* bytes_on(T* pointer, int bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + bytes);
}

auto refuses(const std::string& field) {
  return testing::ThrowsMessage<std::invalid_argument>(testing::StartsWith(field));
}

// Every variant of both back ends must refuse before it launches, so this needs no GPU.
class Valid {
 public:
  Valid(const Cases& cases, const std::string& note)
      : problem_(std::ranges::find(cases, note, &Case::note)->shape) {}

  template <class Operation>
  [[nodiscard]] Operation call() const {
    return std::get<Operation>(problem_.call());
  }

  void expect_refusal(const std::string& field, Call spoiled) const {
    for (const Capabilities device : kCpuAndGpu) {
      for (const Variant* variant : variants_for(problem_.call(), device)) {
        if (variant->order != Order::canonical) continue;
        EXPECT_THAT([&] { variant->run(spoiled, {}); }, refuses(field)) << variant->name;
      }
    }
  }

 private:
  Problem problem_;
};

#define EXPECT_REFUSED(field, change)    \
  do {                                   \
    SCOPED_TRACE(#change);               \
    auto call = valid.call<Operation>(); \
    change;                              \
    valid.expect_refusal(field, call);   \
  } while (false)

TEST(Refusals, Gemv) {
  using Operation = Gemv;
  const Valid valid(gemv_cases(EncodingKind::ternary), "odd strides");
  EXPECT_REFUSED("matrix.cols", call.weights.cols = 100);
  EXPECT_REFUSED("matrix.rows", call.weights.rows = 0);
  EXPECT_REFUSED("matrix.data", call.weights.data += 1);
  EXPECT_REFUSED("weights.order", call.weights.order = Order::block_major);
  EXPECT_REFUSED("weights.encoding",
                 (call.weights.encoding = Encoding::tq2_0, call.weights.cols = 256));
  EXPECT_REFUSED("up", call.up.rows -= 1);
  EXPECT_REFUSED("rows", call.rows = kMaxRows + 1);
  EXPECT_REFUSED("x", call.x.stride = 8);
  EXPECT_REFUSED("x.type", call.x.type = Scalar::bf16);
  EXPECT_REFUSED("y overflows", call.y.stride = kHuge);
  EXPECT_REFUSED("group_sums", call.group_sums = given<float>());
  EXPECT_REFUSED("cap", call.epilogue = Epilogue::soft_cap);
  EXPECT_REFUSED("gate", (call.epilogue = Epilogue::none, call.gate = given<float>()));
}

TEST(Refusals, AGemvOfNoColumnsByTheVariantsThatItIsOffered) {
  auto gemv = Valid(gemv_cases(EncodingKind::ternary), "one block").call<Gemv>();
  gemv.weights.cols = 0;
  for (const Capabilities device : kCpuAndGpu) {
    for (const Variant* variant : variants_for(gemv, device)) {
      EXPECT_THAT([&] { variant->run(gemv, {}); }, refuses("matrix.cols")) << variant->name;
    }
  }
}

TEST(Refusals, AffineGemv) {
  using Operation = Gemv;
  const Valid valid(gemv_cases(EncodingKind::affine), "one block");
  EXPECT_REFUSED("matrix.scales", call.weights.scales = nullptr);
  EXPECT_REFUSED("matrix.biases", call.weights.biases += 1);
  EXPECT_REFUSED("matrix.order", call.weights.order = Order::block_major);
}

TEST(Refusals, Norm) {
  using Operation = Norm;
  const Valid valid(norm_cases(), "the sum apart");
  EXPECT_REFUSED("width", call.width = 0);
  EXPECT_REFUSED("width", call.width = 60);
  EXPECT_REFUSED("rows", call.rows = 0);
  EXPECT_REFUSED("eps", call.eps = NAN);
  EXPECT_REFUSED("x", call.x.data = bytes_on(call.x.data, 1));
  EXPECT_REFUSED("y", call.y.data = nullptr);
  EXPECT_REFUSED("sum", call.sum = {});
  EXPECT_REFUSED("sum", call.residual = {});
  EXPECT_REFUSED("residual", call.residual.stride = 63);
}

TEST(Refusals, GatedNorm) {
  using Operation = GatedNorm;
  const Valid valid(gated_norm_cases(), "many rows");
  EXPECT_REFUSED("head_dim", call.head_dim = 264);
  EXPECT_REFUSED("head_dim", call.head_dim = 60);
  EXPECT_REFUSED("z", call.z.stride = 64);
  EXPECT_REFUSED("weight", call.weight = nullptr);
  EXPECT_REFUSED("out", call.out.stride += 8);
}

TEST(Refusals, Embed) {
  using Operation = Embed;
  const Valid valid(embed_cases(), "many rows");
  EXPECT_REFUSED("table.encoding", (call.table.encoding = Encoding::tq2_0, call.table.cols = 256));
  EXPECT_REFUSED("ids", call.ids = nullptr);
  EXPECT_REFUSED("y", call.y.stride -= 1);
}

TEST(Refusals, Translate) {
  using Operation = Translate;
  const Valid valid(translate_cases(), "a column slice, pages of 4");
  EXPECT_REFUSED("out_width", call.out_width = 4096);
  EXPECT_REFUSED("out_width", (call.ids_layout.row_stride = call.cols, call.out_width = 1));
  EXPECT_REFUSED("page_size", call.page_size = 0);
  EXPECT_REFUSED("v2p", call.v2p = nullptr);
  EXPECT_REFUSED("ids has a negative", call.ids_layout.col_stride = -1);
  EXPECT_REFUSED("ids overflows", call.ids_layout.row_stride = kHuge);
  EXPECT_REFUSED("out has a stride of 0", call.out_layout.row_stride = 0);
  EXPECT_REFUSED("rows * cols", call.rows = kHuge);
}

TEST(Refusals, PoolWrite) {
  using Operation = PoolWrite;
  const Valid valid(pool_write_cases(), "Gemma local");
  EXPECT_REFUSED("layer", call.layer = call.pool.layers);
  EXPECT_REFUSED("layer", call.layer = -1);
  EXPECT_REFUSED("pool.elements", call.pool.elements -= 8);
  EXPECT_REFUSED("pool.elements", call.pool.elements = call.pool.page_elements() << 31);
  EXPECT_REFUSED("pool.data", call.pool.data += 1);
  EXPECT_REFUSED("pool.head_dim", call.pool.head_dim = 264);
  EXPECT_REFUSED("pool.kv_heads", call.pool.kv_heads = 1 << 30);
  EXPECT_REFUSED("batch.page_count", call.batch.page_count = 3);
  EXPECT_REFUSED("batch.limit", call.batch.limit = call.batch.tokens - 1);
  EXPECT_REFUSED("batch.tokens", call.batch.tokens = 1 << 30);
  EXPECT_REFUSED("q_head_stride", call.q_head_stride = 255);
  EXPECT_REFUSED("k is not bf16", call.k.type = Scalar::f16);
  EXPECT_REFUSED("v is given", call.values = ValueMode::from_keys);
  EXPECT_REFUSED("v is null", call.v = {});
  EXPECT_REFUSED("k_weight", call.k_weight = call.k_weight.first(255));
  EXPECT_REFUSED("rotary_dims", call.rotary_dims = 258);
  EXPECT_REFUSED("cos", call.cos = call.cos.subspan(1));
  EXPECT_REFUSED("sin", call.sin = call.sin.subspan(1));
}

TEST(Refusals, Attention) {
  using Operation = Attention;
  const Valid valid(attention_cases(), "ragged dims, odd strides");
  EXPECT_REFUSED("heads", call.heads = 14);
  EXPECT_REFUSED("window", call.window = -1);
  EXPECT_REFUSED("batch.pages", call.batch.pages = nullptr);
  EXPECT_REFUSED("gate_head_stride", call.gate_head_stride = 8);
  EXPECT_REFUSED("out", call.out.stride = 72);
}

TEST(Refusals, DeltaNet) {
  using Operation = DeltaNet;
  const Valid valid(delta_net_cases(), "ragged dims, odd strides, fused");
  EXPECT_REFUSED("value_heads", call.value_heads = 3);
  EXPECT_REFUSED("key_dim", call.key_dim = 136);
  EXPECT_REFUSED("value_dim", call.value_dim = 12);
  EXPECT_REFUSED("tokens", call.tokens = kMaxRows);
  EXPECT_REFUSED("qkv", call.qkv.stride = call.qkv_width() - 1);
  EXPECT_REFUSED("state", call.state += 1);
  EXPECT_REFUSED("norm_weight", call.z = {});
  EXPECT_REFUSED("out", call.out.stride += 8);
}

TEST(Refusals, Sample) {
  using Operation = Sample;
  const Valid valid(sample_cases(), "seeded");
  EXPECT_REFUSED("vocabulary", call.vocabulary = 0);
  EXPECT_REFUSED("temperature", call.temperature = -1);
  EXPECT_REFUSED("temperature", call.temperature = INFINITY);
  EXPECT_REFUSED("advance", call.advance = -1);
  EXPECT_REFUSED("scratch", call.scratch = {});
}

TEST(Refusals, Route) {
  using Operation = Route;
  const Valid valid(route_cases(), "a shared expert");
  EXPECT_REFUSED("router.encoding", call.router.encoding = Encoding::q8_0);
  EXPECT_REFUSED("experts", call.router.rows = kMaxExperts + 1);
  EXPECT_REFUSED("used", call.used = kMaxUsedExperts + 1);
  EXPECT_REFUSED("used", call.router.rows = call.used - 1);
  EXPECT_REFUSED("x", call.x.stride = call.router.cols - 1);
  EXPECT_REFUSED("shared_share", call.shared_share = nullptr);
  EXPECT_REFUSED("scratch", call.scratch = {});
}

TEST(Refusals, ExpertGemv) {
  using Operation = ExpertGemv;
  const Valid valid(expert_gemv_cases(), "a shared expert");
  EXPECT_REFUSED("experts", call.experts = 0);
  EXPECT_REFUSED("weights.rows", call.weights.rows -= 1);
  EXPECT_REFUSED("rows", call.rows = kMaxRows);
  EXPECT_REFUSED("chosen", call.chosen = nullptr);
  EXPECT_REFUSED("epilogue", call.epilogue = Epilogue::silu_gate);
  EXPECT_REFUSED("shared", call.shares = nullptr);
  EXPECT_REFUSED("x", call.x.stride = call.weights.cols - 1);
  EXPECT_REFUSED("y", call.y.stride = call.outputs() - 1);
}

TEST(Refusals, Relayout) {
  alignas(16) std::array<std::byte, 1024> from{};
  alignas(16) std::array<std::byte, 1024> to{};
  const auto relayout = [&](Encoding encoding, Order was, Order order, std::byte* storage) {
    return [=, &from] { cpu::relayout({encoding, was, 1, 128, from.data()}, order, storage); };
  };
  using enum Order;
  EXPECT_THAT(relayout(Encoding::pq2_0, block_major, tiles, to.data()), refuses("order"));
  EXPECT_THAT(relayout(Encoding::pq2_0, canonical, tiles, from.data()), refuses("storage"));
  EXPECT_THAT(relayout(Encoding::q5_1, canonical, tiles, to.data()), refuses("matrix.order"));
  EXPECT_THAT(relayout(Encoding::f16, canonical, block_major, to.data()), refuses("matrix.order"));
  EXPECT_THAT(relayout(Encoding::q4_k, canonical, block_major, to.data()), refuses("matrix.cols"));
}

}  // namespace
}  // namespace abba::checks
