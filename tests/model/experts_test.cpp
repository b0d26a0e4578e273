// The three architectures with experts, from each kind of file.

#include <gmock/gmock.h>

#include "tests/model/files.hpp"

namespace abba::decode {
namespace {

constexpr int kExperts = 3;
constexpr int kExpertRows = 5;

// One matrix above the other, each with a first value of its own.
FileTensor stacked(std::vector<int64_t> shape, int rows, const std::vector<float>& firsts) {
  FileTensor all = ramp({rows, shape.back()}, 0);
  all.bytes.clear();
  for (const float first : firsts) all.bytes += ramp({rows, shape.back()}, first).bytes;
  all.shape = std::move(shape);
  return all;
}

std::vector<double> first_values(const Experts& experts) {
  std::vector<double> values;
  for (const auto* all : {&experts.gate, &experts.up, &experts.down}) {
    for (const Weights& expert : *all) values.push_back(weight_at(expert.matrix, 0, 0));
  }
  return values;
}

const std::vector<double> kFirstValues = {1, 2, 3, 4, 5, 6, 7, 8, 9};
const FileTensor kGates = stacked({kExperts, kExpertRows, 64}, kExpertRows, {1, 2, 3});
const FileTensor kUps = stacked({kExperts, kExpertRows, 64}, kExpertRows, {4, 5, 6});
const FileTensor kBoth =
    stacked({kExperts, int64_t{2} * kExpertRows, 64}, kExpertRows, {1, 4, 2, 5, 3, 6});
const FileTensor kDowns = stacked({kExperts, 64, kExpertRows}, 64, {7, 8, 9});

json with_experts(const std::string& type, const json& more = json::object()) {
  json config = tiny_config(type, {{"num_hidden_layers", 1},
                                   {"head_dim", 16},
                                   {"tie_word_embeddings", true},
                                   {"num_experts", kExperts},
                                   {"num_experts_per_tok", 2},
                                   {"moe_intermediate_size", kExpertRows}});
  config.update(more);
  return config;
}

class ExpertFiles : public ModelFiles {
 protected:
  Model seeded(const json& config) { return load_model(write_config(config)); }

  std::string checkpoint(const FileTensors& experts) {
    FileTensors tensors = {{"model.embed_tokens.weight", ramp({10, 64})},
                           {"model.norm.weight", ramp({64})}};
    FileTensors layer = {{"input_layernorm.weight", ramp({64})},
                         {"post_attention_layernorm.weight", ramp({64})},
                         {"self_attn.q_proj.weight", ramp({64, 64})},
                         {"self_attn.k_proj.weight", ramp({32, 64})},
                         {"self_attn.v_proj.weight", ramp({32, 64})},
                         {"self_attn.o_proj.weight", ramp({64, 64})},
                         {"self_attn.q_norm.weight", ramp({16})},
                         {"self_attn.k_norm.weight", ramp({16})},
                         {"mlp.gate.weight", ramp({kExperts, 64}, 10)}};
    for (const auto& [name, tensor] : experts) layer["mlp.experts." + name] = tensor;
    for (const auto& [name, tensor] : layer) tensors["model.layers.0." + name] = tensor;
    write_config(with_experts("qwen3_moe"));
    write("model.safetensors", safetensors_file(tensors));
    return folder();
  }

  std::string gguf(FileTensors layer, json settings = json::object()) {
    layer.insert({{"attn_norm.weight", ramp({64})},
                  {"ffn_norm.weight", ramp({64})},
                  {"attn_q.weight", ramp({64, 64})},
                  {"attn_k.weight", ramp({64, 64})},
                  {"attn_v.weight", ramp({64, 64})},
                  {"attn_output.weight", ramp({64, 64})},
                  {"attn_q_norm.weight", ramp({16})},
                  {"attn_k_norm.weight", ramp({16})},
                  {"ffn_gate_inp.weight", ramp({kExperts, 64}, 10)},
                  {"ffn_down_exps.weight", kDowns}});
    FileTensors tensors = {{"token_embd.weight", ramp({10, 64})},
                           {"output_norm.weight", ramp({64})}};
    for (const auto& [name, tensor] : layer) tensors["blk.0." + name] = tensor;
    settings.update({{"block_count", 1},
                     {"embedding_length", 64},
                     {"feed_forward_length", 128},
                     {"attention.head_count", 4},
                     {"attention.layer_norm_rms_epsilon", 1e-6},
                     {"expert_count", kExperts},
                     {"expert_used_count", 2},
                     {"expert_feed_forward_length", kExpertRows}});
    json metadata = {{"general.architecture", "qwen3moe"}};
    for (const auto& [key, value] : settings.items()) metadata["qwen3moe." + key] = value;
    return write("experts.gguf", gguf_file(metadata, tensors));
  }
};

TEST_F(ExpertFiles, ACheckpointHasThemSeparateOrFused) {
  FileTensors separate;
  for (int i = 0; i < kExperts; ++i) {
    const auto first = static_cast<float>(i);
    separate[std::to_string(i) + ".gate_proj.weight"] = ramp({kExpertRows, 64}, first + 1);
    separate[std::to_string(i) + ".up_proj.weight"] = ramp({kExpertRows, 64}, first + 4);
    separate[std::to_string(i) + ".down_proj.weight"] = ramp({64, kExpertRows}, first + 7);
  }
  for (const FileTensors& form : {separate, {{"gate_up_proj", kBoth}, {"down_proj", kDowns}}}) {
    const Model model = load_model(checkpoint(form));
    const Layer& layer = model.layers.front();
    EXPECT_EQ(first_values(layer.experts), kFirstValues);
    EXPECT_EQ(weight_at(layer.experts.router.matrix, 0, 0), 10);
    EXPECT_FALSE(layer.gate.present());
    EXPECT_FALSE(model.experts.among_chosen);
  }

  using testing::HasSubstr;
  separate["2.up_proj.weight"] = ramp({kExpertRows, 64}, 0, Scalar::f16);
  EXPECT_THAT(refusal(checkpoint(separate)), HasSubstr("experts of layer 0 differ in type"));
  separate.erase("2.up_proj.weight");
  EXPECT_THAT(refusal(checkpoint(separate)), HasSubstr("experts.2.up_proj.weight\" is missing"));
  EXPECT_THAT(refusal(checkpoint({{"gate_up_proj", ramp({30, 64})}, {"down_proj", kDowns}})),
              HasSubstr("not a matrix for each of 3 experts"));
}

TEST_F(ExpertFiles, AGgufFileHasThemSeparateOrFused) {
  const FileTensors fused = {{"ffn_gate_up_exps.weight", kBoth}};
  for (const FileTensors& form :
       {fused, {{"ffn_gate_exps.weight", kGates}, {"ffn_up_exps.weight", kUps}}}) {
    const Model model = load_model(gguf(form));
    EXPECT_EQ(first_values(model.layers.front().experts), kFirstValues);
    EXPECT_EQ(model.experts.used, 2);
    EXPECT_TRUE(model.experts.among_chosen);
  }
  EXPECT_THAT(refusal(gguf(fused, {{"expert_gating_func", 2}})), testing::HasSubstr("softmax"));
}

TEST_F(ExpertFiles, AConfigSaysWhichLayersHaveThem) {
  const Model model = seeded(with_experts(
      "qwen3_moe",
      {{"num_hidden_layers", 6}, {"decoder_sparse_step", 2}, {"mlp_only_layers", {3}}}));
  for (int i = 0; const Layer& layer : model.layers) {
    EXPECT_EQ(layer.routed, i == 1 || i == 5) << i;
    EXPECT_NE(layer.gate.present(), layer.routed) << i;
    ++i;
  }
}

TEST_F(ExpertFiles, TwoArchitecturesHaveASharedExpert) {
  const Model qwen = seeded(with_experts("qwen3_5_moe", {{"shared_expert_intermediate_size", 24}}));
  EXPECT_EQ(qwen.layers.front().gate.matrix.rows, 24);
  EXPECT_EQ(qwen.layers.front().experts.shared_gate.size(), 64);
  const Model gemma =
      seeded(with_experts("gemma4_text", {{"enable_moe_block", true}, {"top_k_experts", 1}}));
  EXPECT_EQ(gemma.experts.used, 1);
  EXPECT_EQ(gemma.layers.front().gate.matrix.rows, gemma.ffn);
  EXPECT_EQ(gemma.layers.front().experts.scales.size(), kExperts);
}

TEST_F(ExpertFiles, SizesPastTheLimitsAreRefused) {
  for (const auto& [key, value, named] :
       {std::tuple("num_experts", 1025, "the number of experts is"),
        {"num_experts_per_tok", 4, "experts for a token"},
        {"num_experts_per_tok", 0, "experts for a token"},
        {"moe_intermediate_size", 65537, "an expert's feed-forward size"},
        {"decoder_sparse_step", 0, "decoder_sparse_step"}}) {
    EXPECT_THAT(refusal(write_config(with_experts("qwen3_moe", {{key, value}}))),
                testing::HasSubstr(named));
  }
}

}  // namespace
}  // namespace abba::decode
