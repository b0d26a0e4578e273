#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "tests/model/files.hpp"

namespace abba::decode {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::vector<Weights> matrices(const Model& model) {
  std::vector<Weights> all = {model.embedding, model.head};
  for (const Layer& layer : model.layers) {
    all.insert(all.end(), {layer.q, layer.k, layer.v, layer.out, layer.qkv, layer.z, layer.a,
                           layer.b, layer.gate, layer.up, layer.down});
    for (const auto* experts : {&layer.experts.gate, &layer.experts.up, &layer.experts.down}) {
      all.insert(all.end(), experts->begin(), experts->end());
    }
  }
  std::erase_if(all, [](const Weights& weights) { return !weights.present(); });
  return all;
}

double billions_of_weights(const Model& model) {
  double count = 0;
  for (const Weights& weights : matrices(model)) {
    count += static_cast<double>(weights.matrix.rows) * weights.matrix.cols;
  }
  return count / 1e9;
}

TEST(Presets, HaveTheirSizeAndEncodingAndASeedForEachMatrix) {
  const std::map<std::string, std::pair<double, Encoding>> expected = {
      {"llama-8b", {8.03, Encoding::bf16}},
      {"llama-8b-q4_k_m", {8.03, Encoding::q4_k}},
      {"bonsai-27b", {26.9, Encoding::pq2_0}},
      {"bonsai-8b", {8.19, Encoding::pq2_0}},
      {"bonsai-mini", {0.0242, Encoding::pq2_0}},
      {"gemma4-12b", {11.9, Encoding::bf16}},
      {"gemma4-12b-q4", {11.9, Encoding::affine4_bf16}},
      {"gemma4-mini", {0.0246, Encoding::bf16}},
      {"qwen3-30b-a3b", {30.5, Encoding::bf16}},
      {"qwen3-30b-a3b-q4_k_m", {30.5, Encoding::q4_k}},
      {"qwen3-moe-mini", {0.0304, Encoding::q4_k}}};
  ASSERT_EQ(preset_names().size(), expected.size());
  for (const std::string& name : preset_names()) {
    SCOPED_TRACE(name);
    const auto [billions, encoding] = expected.at(name);
    const Model model = load_model(name);
    EXPECT_EQ(model.name, name);
    EXPECT_TRUE(model.seeded);
    EXPECT_NEAR(billions_of_weights(model) / billions, 1, 0.005);
    std::set<uint64_t> seeds;
    for (const Weights& weights : matrices(model)) {
      const Encoding own = weights.matrix.encoding;
      const bool mixed_in =
          encoding == Encoding::q4_k && (own == Encoding::q6_k || own == Encoding::f32);
      EXPECT_TRUE(own == encoding || mixed_in);
      EXPECT_EQ(weights.matrix.data, nullptr);
      EXPECT_GT(weights.deviation, 0x1p-14F);  // a normal fp16 scale
      EXPECT_TRUE(seeds.insert(weights.seed).second);
    }
  }
}

TEST(Presets, Q4KMHasSixBitsWhereLlamaCppHas) {
  const Model model = load_model("llama-8b-q4_k_m");
  std::vector<size_t> richer;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    if (layer.v.matrix.encoding == Encoding::q6_k) richer.push_back(i);
    EXPECT_EQ(layer.down.matrix.encoding, layer.v.matrix.encoding);
    EXPECT_EQ(layer.k.matrix.encoding, Encoding::q4_k);
  }
  EXPECT_THAT(richer,
              testing::ElementsAre(0, 1, 2, 3, 6, 9, 12, 15, 18, 21, 24, 27, 28, 29, 30, 31));
  EXPECT_EQ(model.embedding.matrix.encoding, Encoding::q4_k);
  EXPECT_EQ(model.head.matrix.encoding, Encoding::q6_k);
  const Layer routed = load_model("qwen3-moe-mini").layers.back();
  EXPECT_EQ(routed.experts.router.matrix.encoding, Encoding::f32);
  EXPECT_EQ(routed.experts.up.back().matrix.encoding, Encoding::q4_k);
  EXPECT_EQ(routed.experts.down.back().matrix.encoding, Encoding::q6_k);
}

TEST(Presets, TakeAnyEncodingAfterAColon) {
  for (const Descriptor& format : descriptors()) {
    const std::string name = "bonsai-mini:" + std::string(format.name);
    if (!is_computable(format.encoding)) {
      EXPECT_THAT(refusal(name), HasSubstr("none of q4_k_m"));
      continue;
    }
    const Model model = load_model(name);
    EXPECT_EQ(model.name, name);
    for (const Weights& weights : matrices(model))
      EXPECT_EQ(weights.matrix.encoding, format.encoding);
  }
  const Model tied = load_model("gemma4-mini:Q4_K_M");
  EXPECT_EQ(tied.name, "gemma4-mini:q4_k_m");
  EXPECT_EQ(tied.embedding.matrix.encoding, Encoding::q6_k);
}

TEST(Presets, BonsaiHasAttentionInEveryFourthLayer) {
  const Model model = load_model("bonsai-27b");
  for (size_t i = 0; i < model.layers.size(); ++i) {
    EXPECT_EQ(model.layers[i].mixer, i % 4 == 3 ? Mixer::attention : Mixer::delta_net);
  }
  EXPECT_EQ(model.layers[0].qkv.matrix.rows, 2048 + 2048 + 6144);
  EXPECT_EQ(model.layers[0].convolution.size(), 4 * 10240);
  EXPECT_THAT(model.layers[0].decay, AllOf(testing::SizeIs(48), testing::Each(testing::Lt(0))));
  EXPECT_EQ(model.layers[3].q.matrix.rows, 24 * 512);
  EXPECT_EQ(model.attention.scale, 1.0F / 16);
  ASSERT_EQ(model.attention.frequencies.size(), 32);
  EXPECT_FLOAT_EQ(model.attention.frequencies[16], 1 / std::sqrt(1e7F));
  EXPECT_EQ(model.local_attention.heads, 0);
}

TEST(Presets, GemmaHasLocalAndGlobalLayers) {
  const Model model = load_model("gemma4-12b");
  for (size_t i = 0; i < model.layers.size(); ++i) {
    EXPECT_EQ(model.layers[i].mixer, i % 6 == 5 ? Mixer::attention : Mixer::local_attention);
    EXPECT_EQ(model.layers[i].v.present(), i % 6 != 5);
  }
  EXPECT_EQ(model.embedding_scale, 62);  // sqrt(3840) in bf16
  EXPECT_EQ(model.logit_cap, 30);
  EXPECT_FALSE(model.head.present());
  EXPECT_EQ(model.local_attention.window, 1024);
  EXPECT_FLOAT_EQ(model.local_attention.frequencies.at(64), 0.01F);
  EXPECT_EQ(model.layers[5].k.matrix.rows, 512);
  ASSERT_EQ(model.attention.frequencies.size(), 256);
  EXPECT_FLOAT_EQ(model.attention.frequencies[63], std::pow(1e6F, -126.0F / 512));
  EXPECT_EQ(model.attention.frequencies[64], 0);
}

TEST(Presets, ATiedHeadDoesNotFavourTheInputToken) {
  const Model model = load_model("gemma4-12b");
  double sum = 0;
  for (const float weight : model.final_norm) sum += weight;
  // The input token's logit, were its embedding all of the residual. Other logits are near 1.
  EXPECT_LT(std::abs(sum) * model.embedding.deviation, 3);
}

TEST(Presets, AreTheSameOnEveryLoad) {
  const Model first = load_model("bonsai-mini");
  const Model second = load_model("bonsai-mini");
  EXPECT_EQ(first.head.seed, second.head.seed);
  EXPECT_EQ(first.layers[2].convolution, second.layers[2].convolution);
}

TEST(Presets, AreListedWhenANameIsUnknown) {
  EXPECT_THAT(refusal("bonsai\n28b"), AllOf(HasSubstr(R"(bonsai\n28b)"), HasSubstr("bonsai-27b")));
}

}  // namespace
}  // namespace abba::decode
