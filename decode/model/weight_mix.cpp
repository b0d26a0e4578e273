#include "decode/model/weight_mix.hpp"

#include <fmt/ranges.h>

#include "decode/model/settings.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

std::vector<WeightMix> all_mixes() {
  using enum Encoding;
  std::vector<WeightMix> mixes = {
      {.name = "q4_k_m", .usual = q4_k, .richer = q6_k, .head = q6_k},
      {.name = "q5_k_m", .usual = q5_k, .richer = q6_k, .head = q6_k},
      {.name = "fp8", .usual = fp8_e4m3, .embedding = bf16, .head = bf16}};  // as in checkpoints
  for (const Descriptor& format : descriptors()) {
    if (is_computable(format.encoding)) mixes.push_back({format.name, format.encoding});
  }
  return mixes;
}

// The first and the last eighth of the layers, and every third between them.
bool is_richer(int layer, int layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

// Blocks of 32, where a format has such a relative.
Encoding narrower(Encoding encoding) {
  using enum Encoding;
  switch (encoding) {
    case pq2_0:
    case q2_0:
    case q2_k:
    case q3_k: return q4_0;
    case q4_k: return q5_0;
    case q5_k: return q5_1;
    case q6_k: return q8_0;
    case iq4_xs: return iq4_nl;
    default: return encoding;
  }
}

}  // namespace

WeightMix mix_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const WeightMix& mix : all_mixes()) {
    if (mix.name == name) return mix;
    names.push_back(mix.name);
  }
  refuse("the weights " + quote(name), fmt::format("are none of {}", fmt::join(names, ", ")));
}

Encoding encoding_in(const WeightMix& mix, Part part, int layer, int layers, int cols) {
  if (part == Part::router && !is_dense(mix.usual)) return Encoding::f32;
  Encoding wanted = mix.usual;
  if (part == Part::embedding) wanted = mix.embedding;
  if (part == Part::head) wanted = mix.head;
  if ((part == Part::v || part == Part::down || part == Part::expert_down) &&
      is_richer(layer, layers))
    wanted = mix.richer;
  for (const Encoding encoding : {wanted, narrower(wanted)}) {
    if (cols % describe(encoding).block_weights == 0) return encoding;
  }
  return scalar_of(wanted) == Scalar::bf16 ? Encoding::bf16 : Encoding::f16;
}

}  // namespace abba::decode
