#include "kernels/delta_net/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/problem.hpp"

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

}  // namespace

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
