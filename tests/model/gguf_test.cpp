#include <gmock/gmock.h>

#include <cmath>

#include "decode/model/gguf_file.hpp"
#include "tests/model/files.hpp"

namespace abba::decode {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Rows of one block, whose weights are -scale, 0, scale, 2 scale, and so on.
FileTensor ternary(int rows, float scale, const std::string& type = "142") {
  std::string block(kTernaryBytes, '\xE4');
  store_scalar(block.data(), Scalar::f16, 0, scale);
  FileTensor tensor{type, {rows, kTernaryWeights}, ""};
  for (int row = 0; row < rows; ++row) tensor.bytes += block;
  return tensor;
}

double scale_of(const Weights& weights) {
  return weight_at(weights.matrix, weights.matrix.rows - 1, 2);
}

void add_feed_forward(FileTensors& tensors, const std::string& block, const std::string& norm) {
  tensors[block + "attn_norm.weight"] = ramp({128}, 1);
  tensors[block + norm] = ramp({128}, 2);
  tensors[block + "ffn_gate.weight"] = ternary(16, 3);
  tensors[block + "ffn_up.weight"] = ternary(16, 4);
  tensors[block + "ffn_down.weight"] = ramp({128, 16}, 5, Scalar::bf16);
}

class Gguf : public ModelFiles {
 protected:
  // One attention block; in a hybrid, a DeltaNet block follows it.
  void start(const std::string& architecture) {
    const bool hybrid = architecture == "qwen35";
    prefix_ = architecture + ".";
    metadata = {{"general.architecture", architecture},
                {"tokenizer.ggml.tokens", {"a", "b", "c"}},
                {"tokenizer.ggml.token_type", {1, 1, 3}}};
    set({{"block_count", hybrid ? 2 : 1},
         {"embedding_length", 128},
         {"feed_forward_length", 16},
         {"attention.head_count", 2},
         {"attention.head_count_kv", 1},
         {"attention.key_length", 24},
         {"attention.layer_norm_rms_epsilon", 1e-5},
         {"rope.freq_base", 256.0}});
    tensors = {{"token_embd.weight", ternary(37, 6)},
               {"output_norm.weight", ramp({128}, 7)},
               {"blk.0.attn_q.weight", ternary(hybrid ? 96 : 48, 8)},
               {"blk.0.attn_k.weight", ternary(24, 9)},
               {"blk.0.attn_v.weight", ternary(24, 10)},
               {"blk.0.attn_output.weight", ramp({128, 48}, 11, Scalar::f16)},
               {"blk.0.attn_q_norm.weight", ramp({24}, 12)},
               {"blk.0.attn_k_norm.weight", ramp({24}, 13)}};
    add_feed_forward(tensors, "blk.0.", hybrid ? "post_attention_norm.weight" : "ffn_norm.weight");
    if (hybrid) add_delta_net();
    if (architecture == "llama" || architecture == "qwen2" || architecture == "phi3") {
      for (const char* norm : {"q", "k"})
        tensors.erase("blk.0.attn_" + std::string(norm) + "_norm.weight");
    }
  }

  void set(const json& settings) {
    for (const auto& [key, value] : settings.items()) metadata[prefix_ + key] = value;
  }

  void fuse(const std::string& block, const std::string& name,
            const std::vector<std::string>& parts) {
    FileTensor fused{"142", {0, 128}, ""};
    for (const std::string& part : parts) {
      const FileTensor tensor = tensors.extract(block + part + ".weight").mapped();
      fused.shape[0] += tensor.shape[0];
      fused.bytes += tensor.bytes;
    }
    tensors[block + name + ".weight"] = fused;
  }

  std::string save() { return write("tiny.gguf", gguf_file(metadata, tensors)); }

  json metadata;
  FileTensors tensors;

 private:
  void add_delta_net() {
    set({{"rope.dimension_count", 8},
         {"ssm.conv_kernel", 4},
         {"ssm.state_size", 8},
         {"ssm.group_count", 2},
         {"ssm.time_step_rank", 4},
         {"ssm.inner_size", 32}});
    add_feed_forward(tensors, "blk.1.", "post_attention_norm.weight");
    tensors.insert({{"output.weight", ternary(37, 14)},
                    {"blk.1.attn_qkv.weight", ternary(64, 15)},
                    {"blk.1.attn_gate.weight", ternary(32, 16)},
                    {"blk.1.ssm_alpha.weight", ternary(4, 17)},
                    {"blk.1.ssm_beta.weight", ternary(4, 18)},
                    {"blk.1.ssm_out.weight", ramp({128, 32}, 19)},
                    {"blk.1.ssm_conv1d.weight", ramp({64, 4}, 20)},
                    {"blk.1.ssm_a", ramp({4}, -21)},
                    {"blk.1.ssm_dt.bias", ramp({4}, 22)},
                    {"blk.1.ssm_norm.weight", ramp({8}, 23)}});
  }

  std::string prefix_;
};

TEST_F(Gguf, ReadsQwen3) {
  start("qwen3");
  const Model model = load_model(save());
  EXPECT_EQ(model.name, "tiny.gguf");
  EXPECT_EQ(model.architecture, Architecture::qwen3);
  EXPECT_EQ(model.vocabulary, 37);
  EXPECT_EQ(model.eps, 1e-5F);
  EXPECT_FALSE(model.head.present());
  ASSERT_EQ(model.attention.frequencies.size(), 12);
  EXPECT_FLOAT_EQ(model.attention.frequencies[6], 1.0F / 16);
  const Layer& layer = model.layers.at(0);
  EXPECT_THAT((std::vector<double>{
                  layer.mixer_norm[0], layer.ffn_norm[0], scale_of(layer.gate), scale_of(layer.up),
                  weight_at(layer.down.matrix, 0, 0), scale_of(model.embedding),
                  model.final_norm[0], scale_of(layer.q), scale_of(layer.k), scale_of(layer.v),
                  weight_at(layer.out.matrix, 0, 0), layer.q_norm[0], layer.k_norm[0]}),
              testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13));
}

TEST_F(Gguf, ReadsQwen35AsTheConverterLeftIt) {
  start("qwen35");
  const Model model = load_model(save());
  EXPECT_TRUE(model.attention.output_gate);
  EXPECT_EQ(model.attention.frequencies, (std::vector{1.0F, 0.25F, 0.0625F, 0.015625F}));
  EXPECT_TRUE(model.delta_net.tiled_heads);
  const Layer& layer = model.layers.at(1);
  ASSERT_EQ(layer.mixer, Mixer::delta_net);
  EXPECT_THAT((std::vector<double>{layer.mixer_norm[0], scale_of(model.head), scale_of(layer.qkv),
                                   scale_of(layer.z), scale_of(layer.a), scale_of(layer.b),
                                   weight_at(layer.out.matrix, 0, 0), layer.convolution[0],
                                   layer.decay[0], layer.dt_bias[0], layer.gated_norm[0]}),
              testing::ElementsAre(1, 14, 15, 16, 17, 18, 19, 20, -21, 22, 23));
}

TEST_F(Gguf, TakesMatricesAndVectorsInEveryEncodingThatHasKernels) {
  // Whole blocks of any encoding. Padding hides the size of Q2_0's in the vector alone.
  constexpr int kWidth = 1280;
  for (const Descriptor& format : descriptors()) {
    if (format.gguf_type < 0) continue;
    SCOPED_TRACE(format.name);
    const std::string row(size_t{kWidth} / format.block_weights * format.block_bytes, '\x31');
    const std::string type = std::to_string(format.gguf_type);
    const MappedFile file(
        write("a.gguf", gguf_file(json::object(), {{"m", {type, {2, kWidth}, row + row}},
                                                   {"v", {type, {kWidth}, row}}})));
    TensorTable table = read_gguf(file).tensors;
    if (!is_computable(format.encoding)) {
      EXPECT_FALSE(table.at("m").encoding);
      continue;
    }
    const Matrix matrix = table.take_matrix("m", 2, kWidth).matrix;
    EXPECT_EQ(matrix.encoding, format.encoding);
    EXPECT_EQ(table.take_floats("v", {kWidth}).back(),
              static_cast<float>(weight_at(matrix, 1, kWidth - 1)));
  }
}

TEST_F(Gguf, PutsLlamasRowsBackInTheOrderOfItsCheckpoints) {
  start("llama");
  // The converter writes row i of a head's first half, then row i of its second.
  for (const auto& [name, heads] : {std::pair("q", 2), {"k", 1}, {"v", 1}}) {
    FileTensor tensor{"142", {int64_t{heads} * 24, 128}, ""};
    for (int head = 0; head < heads; ++head) {
      for (int i = 0; i < 12; ++i) {
        for (const int half : {0, 12})
          tensor.bytes += ternary(1, static_cast<float>(head * 24 + half + i)).bytes;
      }
    }
    tensors["blk.0.attn_" + std::string(name) + ".weight"] = tensor;
  }
  const Model model = load_model(save());
  const Layer& layer = model.layers.at(0);
  for (const Weights* weights : {&layer.q, &layer.k}) {
    for (int row = 0; row < weights->matrix.rows; ++row)
      EXPECT_EQ(weight_at(weights->matrix, row, 2), row);
  }
  EXPECT_EQ(weight_at(layer.v.matrix, 1, 2), 12);
  EXPECT_TRUE(layer.q_norm.empty());
}

TEST_F(Gguf, DividesLlamasFrequenciesByItsFactors) {
  start("llama");
  tensors["rope_freqs.weight"] = ramp({12}, 2);
  EXPECT_FLOAT_EQ(load_model(save()).attention.frequencies[6], 1.0F / 16 / 2.75F);
  tensors["rope_freqs.weight"] = ramp({12}, 0);
  EXPECT_THAT(refusal(save()), HasSubstr("rope_freqs"));
}

TEST_F(Gguf, ReadsASplitModelFromAnyOfItsParts) {
  start("qwen3");
  const auto save_part = [&](int number, int index, const FileTensors& own) {
    json keys = number == 1 ? metadata : json::object();
    keys.update({{"split.no", index}, {"split.count", 3}});
    return write("tiny-0000" + std::to_string(number) + "-of-00003.gguf", gguf_file(keys, own));
  };
  const auto middle = std::next(tensors.begin(), 5);
  const std::string first = save_part(1, 0, {});
  const std::string second = save_part(2, 1, {tensors.begin(), middle});
  EXPECT_THAT(refusal(first), HasSubstr("tiny-00003-of-00003.gguf\" is missing"));
  save_part(3, 1, {middle, tensors.end()});
  EXPECT_THAT(refusal(first), AllOf(HasSubstr("00003-of"), HasSubstr("split.no")));
  save_part(3, 2, tensors);
  EXPECT_THAT(refusal(first), HasSubstr("appears twice"));
  save_part(3, 2, {middle, tensors.end()});
  for (const std::string& part : {first, second}) {
    const Model model = load_model(part);
    EXPECT_EQ(model.name, "tiny.gguf");
    EXPECT_EQ(scale_of(model.layers.at(0).k), 9);
    EXPECT_EQ(scale_of(model.embedding), 6);
  }
}

TEST_F(Gguf, IsFoundInTheHubsCacheIfItIsAlone) {
  start("qwen3");
  const std::string model = "models--me--tiny-GGUF/";
  write(model + "refs/main", "abc");
  write(model + "snapshots/abc/a.gguf", gguf_file(metadata, tensors));
  write(model + "snapshots/abc/mmproj-F16.gguf", "");
  EXPECT_EQ(load_model(folder() + "/" + model).name, "a.gguf");
  write(model + "snapshots/abc/b.gguf", "");
  EXPECT_THAT(refusal(folder() + "/" + model), AllOf(HasSubstr("a.gguf"), HasSubstr("b.gguf")));
  write(model + "snapshots/abc/c.Q4_K_M.gguf", gguf_file(metadata, tensors));
  EXPECT_EQ(load_model(folder() + "/" + model + ":q4_k_m").name, "c.Q4_K_M.gguf");
  EXPECT_THAT(refusal(folder() + "/" + model + ":q4_k"), HasSubstr("neither a GGUF file"));
}

TEST_F(Gguf, HonoursYarn) {
  start("qwen3");
  const float unscaled = load_model(save()).attention.frequencies.back();
  set({{"rope.scale_linear", 2.0}});
  EXPECT_FLOAT_EQ(load_model(save()).attention.frequencies.back(), unscaled / 2);
  set({{"rope.scaling.type", "yarn"},
       {"rope.scaling.factor", 4.0},
       {"rope.scaling.original_context_length", 256}});
  const AttentionShape scaled = load_model(save()).attention;
  EXPECT_EQ(scaled.frequencies.front(), 1);
  EXPECT_FLOAT_EQ(scaled.frequencies.back(), unscaled / 4);
  EXPECT_FLOAT_EQ(scaled.rope_gain, 1 + 0.1F * std::log(4.0F));
}

TEST_F(Gguf, SkipsDraftBlocksAndNothingElse) {
  start("qwen35");
  tensors["blk.2.nextn.enorm.weight"] = ramp({128});
  EXPECT_THAT(refusal(save()), HasSubstr("blk.2.nextn.enorm.weight"));
  set({{"block_count", 3}, {"nextn_predict_layers", 1}});
  EXPECT_EQ(load_model(save()).layers.size(), 2);
}

TEST_F(Gguf, TellsTheTwoMeaningsOfType42ApartBySize) {
  for (const std::string name : {"blk.0.attn_k.weight", "token_embd.weight"}) {  // the last tensor
    start("qwen3");
    FileTensor& tensor = tensors[name];
    tensor.type = "42";
    const auto encoding = [&] {
      const Model model = load_model(save());
      return (name.starts_with("blk") ? model.layers[0].k : model.embedding).matrix.encoding;
    };
    EXPECT_EQ(encoding(), Encoding::pq2_0);
    tensor.bytes.resize(tensor.shape[0] * 2 * 18);
    EXPECT_EQ(encoding(), Encoding::q2_0);
  }
}

TEST_F(Gguf, RefusesSettingsByName) {
  const json cases = {{"general.architecture", "deepseek2"},
                      {"general.alignment", 24},
                      {"prism.hadamard.version", 1},
                      {"split.count", 2},
                      {"qwen35.expert_count", 8},
                      {"qwen35.block_count", 0},
                      {"qwen35.attention.head_count_kv", {1, 0}},
                      {"qwen35.attention.value_length", 16},
                      {"qwen35.attention.sliding_window", 128},
                      {"qwen35.rope.scaling.type", "longrope"},
                      {"qwen35.ssm.conv_kernel", 3}};
  for (const auto& [key, value] : cases.items()) {
    start("qwen35");
    metadata[key] = value;
    EXPECT_THAT(refusal(save()), HasSubstr(key));
  }
}

TEST_F(Gguf, ListsEverythingUnsupportedAtOnce) {
  start("qwen3");
  set({{"attention.scale", 0.5}, {"rope.scaling.type", "dynamic"}});
  tensors["blk.0.attn_k.weight"].type = tensors["blk.0.attn_v.weight"].type = "16";
  tensors["blk.0.ffn_up.weight"].type = "19";
  tensors["blk.0.attn_output.bias"] = tensors["output.bias"] = ramp({128});
  for (const char* cause : {"attention.scale", "dynamic", "like 1 more, has type \"IQ2_XXS\"",
                            "IQ1_S", "blk.0.attn_output.bias", "\"output.bias"}) {
    EXPECT_THAT(refusal(save()), HasSubstr(cause));
  }
  metadata["general.architecture"] = "falcon";
  metadata["falcon.block_count"] = 1;
  EXPECT_THAT(refusal(save()), AllOf(HasSubstr("falcon"), HasSubstr("IQ1_S")));
}

TEST_F(Gguf, SplitsDeltaNetsFusedTensors) {
  start("qwen35");
  fuse("blk.1.", "attn_qkv_gate", {"attn_qkv", "attn_gate"});
  fuse("blk.1.", "ssm_beta_alpha", {"ssm_beta", "ssm_alpha"});
  const Model model = load_model(save());
  const Layer& layer = model.layers.at(1);
  EXPECT_THAT(
      (std::vector{scale_of(layer.qkv), scale_of(layer.z), scale_of(layer.a), scale_of(layer.b)}),
      testing::ElementsAre(15, 16, 17, 18));
}

TEST_F(Gguf, ReadsQwen2sBiases) {
  start("qwen2");
  tensors.insert({{"blk.0.attn_q.bias", ramp({48}, 1)},
                  {"blk.0.attn_k.bias", ramp({24}, 2)},
                  {"blk.0.attn_v.bias", ramp({24}, 3)}});
  const std::vector<float> bias = load_model(save()).layers.at(0).qkv_bias;
  ASSERT_EQ(bias.size(), 96);
  EXPECT_THAT((std::vector{bias[0], bias[48], bias[72]}), testing::ElementsAre(1, 2, 3));
  std::erase_if(tensors, [](const auto& tensor) { return tensor.first.ends_with(".bias"); });
  tensors["blk.0.attn_qkv.bias"] = ramp({96}, 4);
  EXPECT_EQ(load_model(save()).layers.at(0).qkv_bias.at(95), 4.875F);
}

TEST_F(Gguf, SplitsPhisFusedTensorsAndTakesItsWindowAndFactors) {
  start("phi3");
  fuse("blk.0.", "attn_qkv", {"attn_q", "attn_k", "attn_v"});
  fuse("blk.0.", "ffn_up", {"ffn_gate", "ffn_up"});
  set({{"attention.sliding_window", 9},
       {"rope.dimension_count", 8},
       {"rope.scaling.attn_factor", 1.25},
       {"rope.scaling.original_context_length", 100}});
  tensors["rope_factors_short.weight"] = ramp({4}, 2);
  tensors["rope_factors_long.weight"] = ramp({4}, 4);
  const Model model = load_model(save());
  const Layer& layer = model.layers.at(0);
  EXPECT_THAT((std::vector{scale_of(layer.q), scale_of(layer.k), scale_of(layer.v),
                           scale_of(layer.gate), scale_of(layer.up)}),
              testing::ElementsAre(8, 9, 10, 3, 4));
  EXPECT_EQ(layer.mixer, Mixer::local_attention);
  const AttentionShape& shape = model.local_attention;
  EXPECT_EQ(shape.window, 9);
  EXPECT_EQ(shape.short_context, 100);
  EXPECT_EQ(shape.rope_gain, 1.25F);
  EXPECT_EQ(shape.frequencies.at(1), 0.25F / 2.125F);
  EXPECT_EQ(shape.long_frequencies.at(1), 0.25F / 4.125F);
}

TEST_F(Gguf, ReadsGemma4sTwoKindsOfLayer) {
  start("gemma4");
  tensors.insert({{"blk.0.post_attention_norm.weight", ramp({128}, 14)},
                  {"blk.0.post_ffw_norm.weight", ramp({128}, 15)},
                  {"blk.0.layer_output_scale.weight", ramp({1}, 16)}});
  for (const auto& [name, tensor] : FileTensors(tensors)) {
    if (name.starts_with("blk.0.")) tensors["blk.1." + name.substr(6)] = tensor;
  }
  tensors.erase("blk.1.attn_v.weight");
  tensors["blk.0.attn_k.weight"] = tensors["blk.0.attn_v.weight"] = ternary(48, 9);
  tensors["rope_freqs.weight"] = ramp({12}, 2);
  set({{"block_count", 2},
       {"attention.head_count_kv", {2, 1}},
       {"attention.sliding_window", 9},
       {"attention.sliding_window_pattern", {true, false}},
       {"rope.freq_base_swa", 16.0},
       {"final_logit_softcapping", 30.0}});
  const Model model = load_model(save());
  EXPECT_EQ(model.layers[0].mixer, Mixer::local_attention);
  EXPECT_THAT((std::vector{model.layers[0].mixer_post_norm[0], model.layers[0].ffn_post_norm[0],
                           model.layers[0].output_scale, model.logit_cap, model.attention.scale}),
              testing::ElementsAre(14, 15, 16, 30, 1));
  EXPECT_TRUE(model.attention.keys_as_values);
  EXPECT_FLOAT_EQ(model.local_attention.frequencies[6], 0.25F);
  EXPECT_FLOAT_EQ(model.attention.frequencies[6], 1.0F / 16 / 2.75F);
  set({{"attention.sliding_window_pattern", {true, true}}});
  EXPECT_THAT(refusal(save()), HasSubstr("head_count_kv"));
}

TEST_F(Gguf, NamesTheTensorThatDoesNotFit) {
  const std::vector<std::tuple<std::string, FileTensor, std::string>> cases = {
      {"blk.0.attn_v.weight", ternary(24, 1, "16"), "IQ2_XXS"},
      {"blk.0.attn_v.weight", ternary(24, 1, "999"), "999"},
      {"blk.0.attn_v.weight", ternary(25, 1), "[25, 128]"},
      {"blk.0.attn_v.weight", {"142", {24, 128}, "short"}, "overlaps"},
      {"blk.0.attn_v.weight", {"142", {24, 64}, "short"}, "not a multiple of 128"},
      {"blk.0.attn_v.weight", {"F32", {1LL << 40, 1LL << 40}, "short"}, "overflows"},
      {"blk.0.attn_v.bias", ramp({24}), "has no place"},
      {"token_embd.weight", {"142", {37, 128}, "short"}, "is truncated"},
  };
  for (const auto& [name, tensor, cause] : cases) {
    start("qwen3");
    tensors[name] = tensor;
    EXPECT_THAT(refusal(save()), AllOf(HasSubstr(name), HasSubstr(cause)));
  }
}

TEST_F(Gguf, RefusesCountsThatNoFileHolds) {
  const std::string version = "GGUF" + bytes_of<uint32_t>(3);
  const std::string huge = bytes_of(int64_t{1} << 60);
  EXPECT_THAT(refusal(write("a.gguf", version + huge + huge)), HasSubstr("number of tensors"));
  const std::string one = bytes_of<int64_t>(1);
  const std::string array_of_bytes = one + "k" + bytes_of<uint32_t>(9) + bytes_of<uint32_t>(0);
  EXPECT_THAT(refusal(write("a.gguf", version + one + one + array_of_bytes + huge)),
              HasSubstr("is truncated"));
}

TEST_F(Gguf, DamageIsRefusedOrHarmless) {
  start("qwen35");
  const std::string bytes = gguf_file(metadata, tensors);
  const size_t header = bytes.find(tensors.begin()->second.bytes);
  const Save rewrite = [&](const std::string& damaged) { return write("tiny.gguf", damaged); };
  ASSERT_EQ(refusal(rewrite(bytes)), "loaded");
  EXPECT_TRUE(refuses_every_truncation(bytes, header, rewrite));
  EXPECT_TRUE(survives_corruption(bytes, header, rewrite));
}

}  // namespace
}  // namespace abba::decode
