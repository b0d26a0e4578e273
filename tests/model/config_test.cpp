#include <gmock/gmock.h>

#include <cmath>

#include "tests/model/files.hpp"

namespace abba::decode {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class ConfigFile : public ModelFiles {
 protected:
  static json config(const std::string& type, const std::string& changes) {
    return tiny_config(type, json::parse("{" + changes + "}"));
  }
  Model load(const std::string& type, const std::string& changes) {
    return load_model(write_config(config(type, changes)));
  }
};

void expect_rope(const Model& model, const std::vector<float>& frequencies, float gain) {
  ASSERT_EQ(model.attention.frequencies.size(), frequencies.size());
  for (size_t i = 0; i < frequencies.size(); ++i) {
    EXPECT_NEAR(model.attention.frequencies[i] / frequencies[i], 1, 1e-5) << "pair " << i;
  }
  EXPECT_FLOAT_EQ(model.attention.rope_gain, gain);
}

TEST_F(ConfigFile, GivesRealShapesAndSeededWeights) {
  const Model model = load("llama", R"("head_dim": null, "num_key_value_heads": null,
                                       "num_attention_heads": 2, "rms_norm_eps": 1e-5)");
  EXPECT_TRUE(model.seeded);
  EXPECT_THAT(folder() + "/config.json", EndsWith("/" + model.name));
  EXPECT_NE(model.name, "config.json");
  EXPECT_EQ(model.eps, 1e-5F);
  EXPECT_EQ(model.attention.head_dim, 32);
  EXPECT_EQ(model.attention.kv_heads, 2);
  EXPECT_EQ(model.layers[1].down.matrix.cols, 128);
  EXPECT_TRUE(model.layers[1].q_norm.empty());
  EXPECT_TRUE(model.head.present());
}

TEST_F(ConfigFile, MayBeSavedByAWindowsEditor) {
  const std::string text = "\xEF\xBB\xBF" + tiny_config("llama").dump() + "\r\n";
  EXPECT_EQ(load_model(write("TINY.JSON", text)).hidden, 64);
}

TEST_F(ConfigFile, InTheHubsCacheGoesByTheHubsName) {
  setenv("HF_HUB_CACHE", folder().c_str(), 1);
  EXPECT_THAT(refusal("me/tiny"), testing::HasSubstr("hf download me/tiny"));
  const std::string model = "models--me--tiny/";
  const std::string old = write(model + "snapshots/111/config.json", tiny_config("llama").dump());
  write(model + "snapshots/222/config.json", tiny_config("qwen3").dump());
  EXPECT_THAT(refusal("me/tiny"), testing::HasSubstr("no revision 'main'"));
  write(model + "refs/main", "222\n");
  for (const std::string& name : {std::string("me/tiny"), folder() + "/" + model, old}) {
    const Model loaded = load_model(name);
    EXPECT_EQ(loaded.name, "me/tiny");
    EXPECT_EQ(loaded.architecture, name == old ? Architecture::llama : Architecture::qwen3);
    EXPECT_TRUE(loaded.seeded);
  }
  write(model + "snapshots/222/model.safetensors", "");
  EXPECT_THAT(refusal("me/tiny"), testing::HasSubstr("model.safetensors"));
  unsetenv("HF_HUB_CACHE");
}

TEST_F(ConfigFile, SetsTheEncoding) {
  const auto encoding = [&](const std::string& changes) {
    return load("qwen3", changes).layers[0].up.matrix.encoding;
  };
  const std::string mlx = R"("quantization": {"bits": 4, "group_size": 64})";
  EXPECT_EQ(encoding(""), Encoding::bf16);
  EXPECT_EQ(encoding(R"("dtype": "float32")"), Encoding::f32);
  EXPECT_EQ(encoding(R"("torch_dtype": "float16")"), Encoding::f16);
  EXPECT_EQ(encoding(mlx), Encoding::affine4_bf16);
  EXPECT_EQ(encoding(mlx + R"(, "dtype": "float16")"), Encoding::affine4_f16);
  const Model fp8 =
      load("qwen3", R"("hidden_size": 128, "quantization_config": {"quant_method": "fp8"})");
  EXPECT_EQ(fp8.layers[0].up.matrix.encoding, Encoding::fp8_e4m3);
  EXPECT_EQ(fp8.head.matrix.encoding, Encoding::bf16);
}

TEST_F(ConfigFile, TakesOtherWeightsAndFallsBackByWidth) {
  const std::string path = write("a:b/tiny.json", config("llama", R"("head_dim": 24,
      "num_attention_heads": 2, "intermediate_size": 256)")
                                                      .dump());
  const Model model = load_model(path + ":q4_k_m");
  EXPECT_EQ(model.name, "tiny.json:q4_k_m");
  const Layer& last = model.layers[1];
  EXPECT_THAT((std::vector{last.q.matrix.encoding, last.v.matrix.encoding, last.out.matrix.encoding,
                           last.down.matrix.encoding, model.layers[0].down.matrix.encoding}),
              testing::ElementsAre(Encoding::q5_0, Encoding::q8_0, Encoding::f16, Encoding::q6_k,
                                   Encoding::q4_k));
  EXPECT_EQ(refusal(path), "loaded");
  EXPECT_THAT(refusal(folder() + ":q8_0"), HasSubstr("weights of its own"));
}

TEST_F(ConfigFile, FindsTheTextModelOfAMultimodalOne) {
  const json text = config("qwen3_5_text", R"("full_attention_interval": 2, "dtype": "float16")");
  const Model model = load_model(write_config(
      {{"model_type", "qwen3_5"}, {"tie_word_embeddings", true}, {"text_config", text}}));
  EXPECT_EQ(model.layers[0].mixer, Mixer::delta_net);
  EXPECT_EQ(model.layers[1].mixer, Mixer::attention);
  EXPECT_EQ(model.attention.frequencies.size(), 2);  // a quarter of the head turns
  EXPECT_EQ(model.embedding.matrix.encoding, Encoding::f16);
  EXPECT_FALSE(model.head.present());
}

TEST_F(ConfigFile, ReadsBothSpellingsOfGemmasGlobalShape) {
  for (const std::string spelling :
       {R"("global_head_dim": 32, "num_global_key_value_heads": 1)",
        R"("per_layer_config": {"01": {"head_dim": 32, "num_key_value_heads": 1}})"}) {
    const Model model = load("gemma4_text", spelling + R"(, "attention_k_eq_v": true)");
    EXPECT_EQ(model.layers[0].v.matrix.rows, 2 * 16);
    EXPECT_EQ(model.layers[1].mixer, Mixer::attention);
    EXPECT_EQ(model.attention.head_dim, 32);
    EXPECT_EQ(model.attention.kv_heads, 1);
    EXPECT_FALSE(model.layers[1].v.present());
  }
  const Model own_values = load("gemma4_text", R"("num_global_key_value_heads": 1)");
  EXPECT_EQ(own_values.layers[1].v.matrix.rows, 2 * 512);
  EXPECT_TRUE(own_values.attention.normalize_values);
}

TEST_F(ConfigFile, MapsQwensSlidingWindow) {
  EXPECT_EQ(load("qwen3", R"("max_window_layers": 1)").local_attention.heads, 0);
  const Model model = load("qwen3", R"("max_window_layers": 1, "use_sliding_window": true)");
  EXPECT_EQ(model.layers[0].mixer, Mixer::attention);
  EXPECT_EQ(model.layers[1].mixer, Mixer::local_attention);
  EXPECT_EQ(model.attention.window, 0);
  EXPECT_EQ(model.local_attention.window, 8);
}

TEST_F(ConfigFile, GivesMistralAWindowUnlessItIsNull) {
  const Model model = load("mistral", "");
  EXPECT_FALSE(model.has(Mixer::attention));
  EXPECT_EQ(model.local_attention.window, 8);
  EXPECT_FALSE(load("mistral", R"("sliding_window": null)").has(Mixer::local_attention));
  json silent = tiny_config("mistral");
  silent.erase("sliding_window");
  EXPECT_EQ(load_model(write_config(silent)).local_attention.window, 4096);
}

TEST_F(ConfigFile, FillsInWhatGemma3sFilesLeaveOut) {
  const Model model = load_model(write("config.json", R"({"model_type": "gemma3", "text_config": {
      "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34,
      "rope_scaling": {"factor": 8.0, "rope_type": "linear"}, "sliding_window": 1024}})"));
  EXPECT_EQ(model.vocabulary, 262208);
  EXPECT_EQ(model.layers[4].mixer, Mixer::local_attention);
  EXPECT_EQ(model.layers[5].mixer, Mixer::attention);
  EXPECT_EQ(model.layers[5].k.matrix.rows, 4 * 256);
  EXPECT_EQ(model.layers[5].output_scale, 1);
  EXPECT_EQ(model.attention.scale, 1.0F / 16);
  EXPECT_FLOAT_EQ(model.attention.frequencies[64], 0.001F / 8);
  EXPECT_FLOAT_EQ(model.local_attention.frequencies[64], 0.01F);
  EXPECT_FALSE(model.head.present());
}

TEST_F(ConfigFile, GivesLongRopeTwoSetsOfFrequencies) {
  const Model model = load("phi3", R"("sliding_window": null, "partial_rotary_factor": 0.25,
      "max_position_embeddings": 4096, "original_max_position_embeddings": 64,
      "rope_scaling": {"type": "longrope", "short_factor": [1, 2], "long_factor": [4, 5]})");
  expect_rope(model, {1, .005F}, std::sqrt(2.0F));
  EXPECT_THAT(model.attention.long_frequencies,
              testing::ElementsAre(.25F, testing::FloatEq(.002F)));
  EXPECT_EQ(model.attention.short_context, 64);
  EXPECT_EQ(model.eps, 1e-5F);
}

TEST_F(ConfigFile, ListsEverythingUnsupportedAtOnce) {
  const std::string message = refusal(write_config(config("llama", R"("mlp_bias": true,
      "hidden_act": "relu", "rope_scaling": {"type": "dynamic"},
      "quantization_config": {"quant_method": "gptq"})")));
  for (const char* cause : {"mlp_bias", "relu", "dynamic", "gptq"}) {
    EXPECT_THAT(message, HasSubstr(cause));
  }
}

// The expected values were printed by transformers 5.17.
TEST_F(ConfigFile, ScalesRope) {
  expect_rope(
      load("llama", R"("rope_scaling": {"rope_type": "llama3", "factor": 8,
      "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 128})"),
      {1, .3162278F, .04275118F, .003952847F, .00125F, 3.952847e-4F, 1.25e-4F, 3.952847e-5F}, 1);
  expect_rope(load("llama", R"("max_position_embeddings": 1024,
      "rope_scaling": {"type": "yarn", "factor": 4})"),
              {1, .3162278F, .08125F, .01976424F, .004375F, 7.905695e-4F, 2.5e-4F, 7.905695e-5F},
              1.1386294F);
  expect_rope(load("llama", R"("max_position_embeddings": 4096, "rope_parameters": {
      "rope_type": "yarn", "original_max_position_embeddings": 1024, "truncate": false,
      "beta_fast": 16, "beta_slow": 2, "mscale": 2, "mscale_all_dim": 1})"),
              {1, .3162278F, .1F, .0187018F, .0025F, 7.905695e-4F, 2.5e-4F, 7.905695e-5F},
              1.1217511F);
  expect_rope(load("llama", R"("head_dim": 8, "rope_theta": 5,
      "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 16})"),
              {.5F, .25F, .125F, .0625F}, 1);
}

TEST_F(ConfigFile, RefusesByNameWhatCannotBeDecoded) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"mixtral", "", "mixtral"},
      {"gemma3_text", R"("use_bidirectional_attention": true)", "bidirectional"},
      {"phi3", R"("rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [1]})",
       "LongRoPE"},
      {"llama", R"("quantization_config": {"quant_method": "fp8", "weight_block_size": null})",
       "weight_block_size"},
      {"llama", R"("attention_bias": true)", "attention_bias"},
      {"llama", R"("mlp_bias": true)", "mlp_bias"},
      {"llama", R"("hidden_act": "relu")", "relu"},
      {"llama", R"("dtype": "float8_e4m3fn")", "float8_e4m3fn"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2})", "dynamic"},
      {"llama", R"("rope_scaling": {"type": "linear"})", "rope_scaling.factor"},
      {"llama", R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {"llama", R"("quantization_config": {"quant_method": "awq", "bits": 4})", "awq"},
      {"llama", R"("quantization": {"bits": 8, "group_size": 64})", R"(bits" is 8)"},
      {"llama", R"("quantization": {"bits": 4, "group_size": 32, "mode": "mxfp4"})", "mxfp4"},
      {"llama", R"("quantization": {"bits": 4, "group_size": 64, "lm_head": {"bits": 6}})",
       "lm_head.bits"},
      {"llama", R"("quantization": {"bits": 4, "group_size": 64}, "hidden_size": 96)",
       "not a multiple of 64"},
      {"llama", R"("hidden_size": null)", R"("hidden_size" is missing)"},
      {"llama", R"("hidden_size": "64")", "hidden_size"},
      {"llama", R"("hidden_size": 1e30)", "too large"},
      {"llama", R"("vocab_size": 0)", "vocabulary"},
      {"llama", R"("num_hidden_layers": 2000000000)", "num_hidden_layers"},
      {"llama", R"("num_key_value_heads": 3)", "not a multiple of 3"},
      {"llama", R"("head_dim": 100)", "head dimension"},
      {"llama", R"("head_dim": 264)", "not a multiple of 16"},
      {"qwen3", R"("layer_types": ["full_attention"])", "layer_types"},
      {"qwen3", R"("layer_types": ["full_attention", "linear_attention"])", "linear_attention"},
      {"qwen3", R"("layer_types": ["full_attention", "sliding_attention"])", "sliding window"},
      {"qwen3_5_text", R"("linear_conv_kernel_dim": 3)", "linear_conv_kernel_dim"},
      {"qwen3_5_text", R"("linear_key_head_dim": 256)", "DeltaNet head dimension"},
      {"llama", R"("enable_moe_block": true)", "experts in this architecture"},
      {"gemma4_text", R"("hidden_size_per_layer_input": 256)", "per-layer embeddings"},
      {"gemma4_text", R"("num_kv_shared_layers": 1)", "num_kv_shared_layers"},
      {"gemma4_text", R"("use_bidirectional_attention": "all")", "bidirectional"},
      {"gemma4_text", R"("per_layer_config": {"1": {"sliding_window": 4}})", "1.sliding_window"},
      {"gemma4_text", R"("per_layer_config": {"2": {}})", "not a layer's number"},
      {"gemma4_text", R"("num_hidden_layers": 3, "per_layer_config": {"0": {"head_dim": 8}})",
       "different shapes"},
  };
  for (const auto& [type, changes, cause] : cases) {
    EXPECT_THAT(refusal(write_config(config(type, changes))), HasSubstr(cause)) << changes;
  }
}

TEST_F(ConfigFile, RefusesWhatIsNoConfiguration) {
  const auto message = [&](const std::string& text) { return refusal(write("config.json", text)); };
  EXPECT_THAT(message(""), HasSubstr("is empty"));
  EXPECT_THAT(message("{\n\"a\": 1,\n}"), HasSubstr("line 3"));
  EXPECT_THAT(message(R"({"a": 1e999})"), HasSubstr("out of range"));
  EXPECT_THAT(message(std::string(100000, '[') + std::string(100000, ']')),
              HasSubstr("not a JSON object"));
  EXPECT_THAT(message(std::string(5 << 20, ' ')), HasSubstr("4 MiB"));
}

TEST_F(ConfigFile, DamageIsRefusedOrHarmless) {
  const std::string text = config("gemma4_text", R"("per_layer_config": {"1": {"head_dim": 32}},
      "rope_parameters": {"sliding_attention": {"rope_theta": 100}, "full_attention": {
      "rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 64}})")
                               .dump();
  const Save save = [&](const std::string& bytes) { return write("config.json", bytes); };
  ASSERT_EQ(refusal(save(text)), "loaded");
  EXPECT_TRUE(refuses_every_truncation(text, text.size(), save));
  EXPECT_TRUE(survives_corruption(text, text.size(), save));
}

}  // namespace
}  // namespace abba::decode
