#include "kernels/chain/deferred_delta.hpp"
#include "kernels/delta_net/reference.hpp"
#include "variants/checks/checker.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {
namespace {

constexpr int kStatePeriod = 3;

struct Heads {
  int keys, key_dim, values, value_dim;
};

DeltaNet delta_net_of(int sequences, int tokens, Heads heads, Scalar from, Scalar to,
                      int padding = 0) {
  DeltaNet net{.sequences = sequences,
               .tokens = tokens,
               .key_heads = heads.keys,
               .value_heads = heads.values,
               .key_dim = heads.key_dim,
               .value_dim = heads.value_dim,
               .convolution = given<float>(),
               .decay = given<float>(),
               .dt_bias = given<float>(),
               .out = given_rows(to, int64_t{heads.values} * heads.value_dim)};
  net.qkv = given_rows(from, net.qkv_width() + padding);
  net.a = net.b = given_rows(from, heads.values + padding);
  return net;
}

DeltaNet fused(DeltaNet net) {
  net.z = given_rows(net.qkv.type, net.qkv.stride);
  net.norm_weight = given<float>();
  return net;
}

DeltaNet tiled(DeltaNet net) {
  net.tiled_heads = true;
  return net;
}

#ifdef ABBA_HAS_CUDA

// The same inputs come several times, and each call finds the state that the earlier ones made.
Finding check_deferred(Device& device, const DeltaNet& shape) {
  constexpr int kTokens = 3 * kDeferredTokens;
  Problem problem(shape);
  const Stage first(device, problem, {shape.sequences}, Order::canonical);
  const Stage second(device, problem, {shape.sequences}, Order::canonical);
  const auto& usual = std::get<DeltaNet>(first.call());
  const auto& deferred = std::get<DeltaNet>(second.call());
  const Buffer updates = device.upload(
      std::vector<float>(int64_t{shape.sequences} * shape.value_heads * kDeferredUpdateFloats));
  const auto output_of = [&](const DeltaNet& net) {
    return device.download(static_cast<const std::byte*>(net.out.data),
                           net.sequences * net.out.stride * size_of(net.out.type));
  };
  for (int token = 0; token < kTokens; ++token) {
    cuda::delta_net_sliced(usual, device.queue(), 128);
    cuda::run_deferred_delta_net(deferred, reinterpret_cast<float*>(updates.get()), device.queue());
    if (output_of(deferred) != output_of(usual)) return broken(text("other bits at token ", token));
  }
  return {};
}

#endif

}  // namespace

void check_deferred_delta_net([[maybe_unused]] Checker& checker) {
#ifdef ABBA_HAS_CUDA
  using enum Scalar;
  if (checker.device().capabilities().backend != Backend::cuda) return;
  for (const DeltaNet& shape : {delta_net_of(1, 1, {1, 128, 2, 128}, f32, f32),
                                fused(tiled(delta_net_of(3, 1, {2, 128, 6, 128}, f32, f16, 4)))}) {
    checker.record("chain", "delta_net", text(shape.sequences, " sequences"),
                   [&] { return check_deferred(checker.device(), shape); });
  }
#endif
}

void build(Problem& problem, DeltaNet& net) {
  problem.repeat(net.sequences, kStatePeriod);
  const int64_t width = int64_t{net.value_heads} * net.value_dim;
  problem.input("qkv", net.qkv, net.qkv_width(), net.tokens);
  problem.input("a", net.a, net.value_heads, net.tokens);
  problem.input("b", net.b, net.value_heads, net.tokens);
  problem.input("z", net.z, width, net.tokens);
  problem.weights("convolution", net.convolution, int64_t{net.qkv_width()} * kConvolutionTaps, 0.5F,
                  0);
  problem.weights("decay", net.decay, net.value_heads, 0.02F, -0.05F);  // the state lasts
  problem.weights("norm_weight", net.norm_weight, net.value_dim, 0.5F, 1);
  Array& bias = problem.shared("dt_bias", net.dt_bias, Role::input, Scalar::f32, net.value_heads);
  problem.fill(bias, 0, net.value_heads, 1);
  if (net.value_heads > 1) bias.set(1, 100);  // a plain log(1 + exp(x)) overflows

  const int64_t elements = int64_t{net.value_heads} * net.head_state();
  Array& state = problem.each("state", net.state, Role::output, Scalar::f32, elements);
  state.alignment = 16;
  problem.fill_rows(state, elements, elements, 0.5F);

  problem.scratch(net, Scalar::f32);

  const reference::DeltaNetResult result = reference::result_of(net);
  expect_rows(state, result.state, elements, elements);
  expect_rows(problem.output("out", net.out, net.tokens), result.out, width, net.out.stride);
}

Cases delta_net_cases() {
  using enum Scalar;
  return {
      {"many sequences", delta_net_of(300, 1, {1, 8, 1, 8}, f32, f32)},
      {"full heads", delta_net_of(3, 1, {2, 128, 6, 128}, f16, f32)},
      {"full heads, fused", fused(delta_net_of(3, 3, {1, 128, 2, 128}, f32, f16))},
      {"a prompt of full heads", delta_net_of(2, 27, {1, 128, 2, 128}, f32, f32)},
      {"a prompt of full heads, fused", fused(delta_net_of(2, 9, {1, 128, 1, 128}, bf16, f16, 1))},
      {"tiled heads", tiled(delta_net_of(17, 2, {2, 32, 4, 16}, bf16, bf16, 8))},
      {"a prompt, fused", fused(delta_net_of(2, 19, {1, 64, 2, 64}, f32, f32))},
      {"ragged dims, odd strides, fused", fused(delta_net_of(3, 5, {2, 24, 4, 72}, bf16, f32, 3))},
  };
}

}  // namespace abba::checks
