#include <gmock/gmock.h>

#include <cmath>

#include "tests/model/files.hpp"

namespace abba::decode {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Every tensor starts with a value of its own, which shows where it ended up.
void add_layer(FileTensors& tensors, const std::string& at, bool attention) {
  tensors[at + "input_layernorm.weight"] = ramp({64}, 1);
  tensors[at + "post_attention_layernorm.weight"] = ramp({64}, 2, Scalar::bf16);
  tensors[at + "mlp.gate_proj.weight"] = ramp({128, 64}, 3, Scalar::f16);
  tensors[at + "mlp.up_proj.weight"] = ramp({128, 64}, 4, Scalar::bf16);
  tensors[at + "mlp.down_proj.weight"] = ramp({64, 128}, 5);
  if (!attention) return;
  tensors[at + "self_attn.q_proj.weight"] = ramp({64, 64}, 6);
  tensors[at + "self_attn.k_proj.weight"] = ramp({32, 64}, 7);
  tensors[at + "self_attn.v_proj.weight"] = ramp({32, 64}, 8);
  tensors[at + "self_attn.o_proj.weight"] = ramp({64, 64}, 9);
}

FileTensors ends(const std::string& prefix) {
  return {{prefix + "embed_tokens.weight", ramp({10, 64}, 10)},
          {prefix + "norm.weight", ramp({64}, 11)}};
}

FileTensors llama_tensors() {
  FileTensors tensors = ends("model.");
  add_layer(tensors, "model.layers.0.", true);
  add_layer(tensors, "model.layers.1.", true);
  tensors["lm_head.weight"] = ramp({10, 64}, 12);
  return tensors;
}

json hybrid_config() {
  return tiny_config("qwen3_5_text", {{"num_hidden_layers", 1},
                                      {"tie_word_embeddings", true},
                                      {"linear_num_key_heads", 1},
                                      {"linear_num_value_heads", 2},
                                      {"linear_key_head_dim", 8},
                                      {"linear_value_head_dim", 16}});
}

FileTensors hybrid_tensors(const std::string& prefix, std::vector<int64_t> convolution) {
  FileTensors tensors = ends(prefix);
  add_layer(tensors, prefix + "layers.0.", false);
  const std::string at = prefix + "layers.0.linear_attn.";
  tensors[at + "in_proj_qkv.weight"] = ramp({48, 64}, 13);
  tensors[at + "in_proj_z.weight"] = ramp({32, 64}, 14);
  tensors[at + "in_proj_a.weight"] = ramp({2, 64}, 15);
  tensors[at + "in_proj_b.weight"] = ramp({2, 64}, 16);
  tensors[at + "out_proj.weight"] = ramp({64, 32}, 17);
  tensors[at + "conv1d.weight"] = ramp(std::move(convolution), 18);
  tensors[at + "A_log"] = ramp({2}, -3);
  tensors[at + "dt_bias"] = ramp({2}, 19);
  tensors[at + "norm.weight"] = ramp({16}, 20);
  return tensors;
}

void quantize_head(FileTensors& tensors, Scalar type) {
  tensors["lm_head.weight"] = {"U32", {10, 8}, std::string(320, '\x52')};
  tensors["lm_head.scales"] = ramp({10, 1}, 2, type);
  tensors["lm_head.biases"] = ramp({10, 1}, -7, type);
}

double first(const Weights& weights) { return weight_at(weights.matrix, 0, 0); }

class Checkpoint : public ModelFiles {
 protected:
  std::string save(const json& config, const FileTensors& tensors) {
    write_config(config);
    write("model.safetensors", safetensors_file(tensors));
    return folder();
  }
  std::string save_llama(const FileTensors& tensors) { return save(tiny_config("llama"), tensors); }
};

TEST_F(Checkpoint, PutsEveryTensorInItsPlace) {
  FileTensors tensors = llama_tensors();
  tensors["model.layers.1.mlp.down_proj.weight"] = ramp({64, 128}, -5);
  tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = ramp({8});
  const Model model = load_model(save_llama(tensors) + "/");
  EXPECT_FALSE(model.seeded);
  EXPECT_EQ(model.name, std::filesystem::path(folder()).filename());
  const Layer& layer = model.layers[0];
  EXPECT_THAT((std::vector<double>{layer.mixer_norm[0], layer.ffn_norm[0], first(layer.gate),
                                   first(layer.up), first(layer.down), first(layer.q),
                                   first(layer.k), first(layer.v), first(layer.out),
                                   first(model.embedding), model.final_norm[0], first(model.head)}),
              testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_EQ(weight_at(model.layers[1].down.matrix, 63, 127), -4.125);
  EXPECT_EQ(layer.gate.matrix.encoding, Encoding::f16);
  EXPECT_EQ(layer.up.matrix.encoding, Encoding::bf16);
}

TEST_F(Checkpoint, JoinsShards) {
  std::map<std::string, FileTensors> shards;
  json index;
  for (const auto& [name, tensor] : llama_tensors()) {
    const std::string shard = name < "model.layers.1" ? "one.safetensors" : "two.safetensors";
    shards[shard][name] = tensor;
    index["weight_map"][name] = shard;
  }
  write_config(tiny_config("llama"));
  EXPECT_THAT(refusal(folder()), HasSubstr("no model.safetensors"));
  write("model.safetensors.index.json", index.dump());
  write("one.safetensors", safetensors_file(shards["one.safetensors"]));
  EXPECT_THAT(refusal(folder()), HasSubstr(R"("two.safetensors" cannot be read)"));
  write("two.safetensors", safetensors_file(shards["two.safetensors"]));
  const Model model = load_model(folder());
  EXPECT_EQ(model.mappings.size(), 2);
  EXPECT_EQ(first(model.head), 12);
  EXPECT_EQ(first(model.layers[1].v), 8);

  write("two.safetensors", safetensors_file(llama_tensors()));
  EXPECT_THAT(refusal(folder()), HasSubstr("appears twice"));
  index["weight_map"]["lm_head.weight"] = "../one.safetensors";
  write("model.safetensors.index.json", index.dump());
  EXPECT_THAT(refusal(folder()), HasSubstr("outside the folder"));
}

TEST_F(Checkpoint, SettlesQwensConventions) {
  FileTensors tensors = hybrid_tensors("model.language_model.", {48, 1, 4});
  tensors["model.visual.patch_embed.proj.bias"] = ramp({3});
  tensors["mtp.fc.weight"] = ramp({3, 3});
  const Model model =
      load_model(save({{"model_type", "qwen3_5"}, {"text_config", hybrid_config()}}, tensors));
  const Layer& layer = model.layers[0];
  EXPECT_EQ(layer.mixer_norm[0], 1 + 1);
  EXPECT_EQ(layer.ffn_norm[0], 1 + 2);
  EXPECT_EQ(model.final_norm[0], 1 + 11);
  EXPECT_EQ(layer.gated_norm[0], 20);
  EXPECT_FLOAT_EQ(layer.decay[0], -std::exp(-3.0F));
  EXPECT_EQ(layer.dt_bias[0], 19);
  EXPECT_EQ(layer.convolution[5], 18.625);
  EXPECT_EQ(first(layer.a), 15);
  EXPECT_EQ(first(layer.b), 16);
  EXPECT_FALSE(model.delta_net.tiled_heads);
  EXPECT_FALSE(model.head.present());
}

TEST_F(Checkpoint, DoesNotAddOneTwiceToNormsThatMlxConverted) {
  FileTensors tensors = hybrid_tensors("language_model.model.", {48, 4, 1});
  tensors["language_model.lm_head.weight"] = ramp({10, 64}, 12);
  const Model model = load_model(save(hybrid_config(), tensors));
  EXPECT_EQ(model.layers[0].mixer_norm[0], 1);
  EXPECT_EQ(model.layers[0].convolution[5], 18.625);
  EXPECT_EQ(first(model.head), 12);
}

TEST_F(Checkpoint, TellsGemmasFourNormsApart) {
  FileTensors tensors = ends("model.");
  const std::string at = "model.layers.0.";
  add_layer(tensors, at, true);
  tensors.erase(at + "self_attn.v_proj.weight");
  tensors[at + "pre_feedforward_layernorm.weight"] = ramp({64}, 13);
  tensors[at + "post_feedforward_layernorm.weight"] = ramp({64}, 14);
  tensors[at + "self_attn.q_norm.weight"] = ramp({16}, 15);
  tensors[at + "self_attn.k_norm.weight"] = ramp({16}, 16);
  tensors[at + "layer_scalar"] = ramp({1}, 17);
  const json changes = {
      {"num_hidden_layers", 1}, {"global_head_dim", 16}, {"attention_k_eq_v", true}};
  const Model model = load_model(save(tiny_config("gemma4_text", changes), tensors));
  const Layer& layer = model.layers[0];
  EXPECT_THAT((std::vector{layer.mixer_norm[0], layer.mixer_post_norm[0], layer.ffn_norm[0],
                           layer.ffn_post_norm[0], layer.q_norm[0], layer.k_norm[0],
                           layer.output_scale, model.embedding_scale}),
              testing::ElementsAre(1, 2, 13, 14, 15, 16, 17, 8));
}

TEST_F(Checkpoint, ReadsMlxsAffineMatrices) {
  for (const Scalar type : {Scalar::f16, Scalar::bf16}) {
    FileTensors tensors = llama_tensors();
    quantize_head(tensors, type);
    const Model model = load_model(save_llama(tensors));
    EXPECT_EQ(scalar_of(model.head.matrix.encoding), type);
    EXPECT_EQ(weight_at(model.head.matrix, 0, 0), 2 * 2 - 7);
    EXPECT_EQ(weight_at(model.head.matrix, 9, 63), 5 * 2.125 - 6.875);
  }
  FileTensors tensors = llama_tensors();
  quantize_head(tensors, Scalar::f32);
  EXPECT_THAT(refusal(save_llama(tensors)), AllOf(HasSubstr("lm_head"), HasSubstr("F32")));
}

TEST_F(Checkpoint, GivesEachRowOfAnFp8BlockItsScale) {
  FileTensors tensors = {{"model.embed_tokens.weight", ramp({10, 256})},
                         {"model.norm.weight", ramp({256})},
                         {"lm_head.weight", ramp({10, 256})}};
  const std::string at = "model.layers.0.";
  tensors[at + "input_layernorm.weight"] = tensors[at + "post_attention_layernorm.weight"] =
      ramp({256});
  tensors[at + "self_attn.qkv_proj.weight"] = ramp({128, 256});
  tensors[at + "self_attn.o_proj.weight"] = ramp({256, 64});
  tensors[at + "mlp.down_proj.weight"] = ramp({256, 100});
  tensors[at + "mlp.gate_up_proj.weight"] = {
      "F8_E4M3", {200, 256}, std::string(51200, '\x40')};  // 2
  tensors[at + "mlp.gate_up_proj.weight_scale_inv"] = ramp({2, 2}, 1, Scalar::bf16);
  const json config = tiny_config("phi3", {{"num_hidden_layers", 1},
                                           {"hidden_size", 256},
                                           {"intermediate_size", 100},
                                           {"quantization_config", {{"quant_method", "fp8"}}}});
  const Model model = load_model(save(config, tensors));
  const Layer& layer = model.layers[0];
  EXPECT_EQ(weight_at(layer.gate.matrix, 99, 128), 2 * 1.125);
  EXPECT_EQ(weight_at(layer.up.matrix, 27, 127), 2 * 1);
  EXPECT_EQ(weight_at(layer.up.matrix, 28, 255), 2 * 1.375);
  tensors[at + "mlp.gate_up_proj.weight"].bytes.pop_back();
  EXPECT_THAT(refusal(save(config, tensors)), HasSubstr("needs 51200"));
}

TEST_F(Checkpoint, NamesTheTensorThatDoesNotFit) {
  const std::vector<std::tuple<std::string, FileTensor, std::string>> cases = {
      {"model.layers.1.mlp.up_proj.weight", ramp({64, 128}), "[64, 128]"},
      {"model.layers.1.self_attn.q_proj.bias", ramp({64}), "has no place"},
      {"model.layers.2.input_layernorm.weight", ramp({64}), "has no place"},
      {"lm_head.bias", ramp({10}), "has no place"},
      {"lm_head.weight", {"F8_E4M3", {10, 64}, std::string(640, 0)}, "F8_E4M3"},
      {"lm_head.weight", {"F32", {10, 64}, std::string(640, 0)}, "needs 2560"},
      {"lm_head.weight", {"F32", {1LL << 62, 4}, ""}, "overflows"},
      {"model.norm.weight", ramp({64}, NAN), "not finite"},
  };
  for (const auto& [name, tensor, cause] : cases) {
    FileTensors tensors = llama_tensors();
    tensors[name] = tensor;
    EXPECT_THAT(refusal(save_llama(tensors)), AllOf(HasSubstr(name), HasSubstr(cause)));
  }
  FileTensors tensors = llama_tensors();
  tensors.erase("lm_head.weight");
  EXPECT_THAT(refusal(save_llama(tensors)), HasSubstr(R"("lm_head.weight" is missing)"));
}

TEST_F(Checkpoint, NamesWhatIsWrongWithTheFile) {
  write_config(tiny_config("llama"));
  const auto message = [&](const std::string& bytes) {
    write("model.safetensors", bytes);
    return refusal(folder());
  };
  const std::string whole = safetensors_file(llama_tensors());
  EXPECT_THAT(message(whole.substr(0, whole.size() - 1)), HasSubstr("is truncated"));
  EXPECT_THAT(message("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
  EXPECT_THAT(message(bytes_of(~uint64_t{0}) + "{}"), HasSubstr("is truncated"));
  const std::string header = R"({"a": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]},
                                 "b": {"dtype": "F32", "shape": [1], "data_offsets": [2, 6]}})";
  EXPECT_THAT(message(bytes_of<uint64_t>(header.size()) + header + "123456"), HasSubstr("overlap"));
  EXPECT_THAT(refusal(folder() + "/model.safetensors"), HasSubstr("checkpoint's folder"));
}

TEST_F(Checkpoint, DamageIsRefusedOrHarmless) {
  FileTensors tensors = hybrid_tensors("model.", {48, 1, 4});
  quantize_head(tensors, Scalar::bf16);
  ASSERT_EQ(refusal(save(hybrid_config(), tensors)), "loaded");
  const std::string bytes = safetensors_file(tensors);
  const size_t header = bytes.find("}}") + 2;
  const Save rewrite = [&](const std::string& damaged) {
    write("model.safetensors", damaged);
    return folder();
  };
  EXPECT_TRUE(refuses_every_truncation(bytes, header, rewrite));
  EXPECT_TRUE(survives_corruption(bytes, header, rewrite));
}

}  // namespace
}  // namespace abba::decode
