// Large batches and long passes: their bits, their sites and their arithmetic.

#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "base/scratch_folder.hpp"
#include "decode/model/architecture.hpp"
#include "decode/worker/worker.hpp"
#include "kernels/device/backends.hpp"
#include "tests/support/gpu.hpp"

namespace abba::decode {
namespace {

constexpr int kWidth = 128, kFfn = 256, kVocabulary = 251, kWindow = 12;

// What each test model has beyond two small layers in bf16. Between them they have every
// architecture.
const sdk::Json kSmallModels = sdk::Json::parse(R"({
  "llama": {},
  "mistral": {"sliding_window": 12},
  "phi3": {"dtype": "float16"},
  "qwen2": {},
  "qwen3": {"quantization": {"bits": 4, "group_size": 64}},
  "qwen3_vl_text": {},
  "qwen3_moe": {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 64},
  "qwen3_5_moe": {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 64,
                  "shared_expert_intermediate_size": 128, "full_attention_interval": 2,
                  "linear_num_key_heads": 1, "linear_num_value_heads": 2,
                  "quantization": {"bits": 4, "group_size": 64}},
  "qwen3_5_text": {"full_attention_interval": 2, "linear_num_key_heads": 1,
                   "linear_num_value_heads": 2},
  "gemma3_text": {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 12},
  "gemma4_text": {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 12,
                  "global_head_dim": 128, "attention_k_eq_v": true,
                  "num_global_key_value_heads": 1, "hidden_size_per_layer_input": 0},
  "gemma4_moe": {"model_type": "gemma4_text", "enable_moe_block": true, "num_experts": 6,
                 "top_k_experts": 2, "moe_intermediate_size": 64, "sliding_window": 12,
                 "layer_types": ["sliding_attention", "full_attention"], "global_head_dim": 128,
                 "hidden_size_per_layer_input": 0}})");

class SmallModel {
 public:
  // A key of kSmallModels, which is its model_type unless it has one; or a preset.
  explicit SmallModel(const std::string& name, const sdk::Json& more = sdk::Json::object())
      : path_(name) {
    if (!kSmallModels.contains(name)) return;
    sdk::Json config = {
        {"model_type", name},     {"hidden_size", kWidth},     {"intermediate_size", kFfn},
        {"num_hidden_layers", 2}, {"num_attention_heads", 4},  {"num_key_value_heads", 2},
        {"head_dim", 64},         {"vocab_size", kVocabulary}, {"rms_norm_eps", 1e-6},
        {"dtype", "bfloat16"}};
    config.update(kSmallModels[name]);
    config.update(more);
    path_ = folder_.path() / "config.json";
    std::ofstream(path_) << config;
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  base::ScratchFolder folder_{"abba-model"};
  std::string path_;
};

std::vector<std::string> small_models_and(std::vector<std::string> presets) {
  for (const auto& item : kSmallModels.items()) presets.push_back(item.key());
  return presets;
}

class OneHash : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    if (on_gpu_) ABBA_NEED_GPU(cuda::absence().empty(), cuda::absence());
  }

  // Each pass takes the default variants for its own rows.
  std::vector<std::string> bits_of(sdk::Cell cell, const sdk::DecodeRequest& request) {
    cell.model = model_.path();
    const sdk::Handle handle = worker_->prepare(cell, {}).handle;
    std::vector<std::string> bits = worker_->decode(handle, request).bits;
    worker_->release(handle);
    return bits;
  }

  const bool on_gpu_ = std::get<0>(GetParam()) != "cpu";
  const SmallModel model_{std::get<1>(GetParam())};
  std::unique_ptr<sdk::Worker> worker_ = make_worker(std::get<0>(GetParam()));
};

TEST_P(OneHash, AtEveryBatchSize) {
  const int context = on_gpu_ ? 300 : 20;
  const std::vector<std::string> all = bits_of({.batch = 256, .context = context}, {.steps = 2});
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 256);
  for (const int batch : {1, 8, 64}) {
    EXPECT_EQ(bits_of({.batch = batch, .context = context}, {.steps = 2}),
              std::vector(all.begin(), all.begin() + batch));
  }
}

// On a GPU it is longer than the longest pass, and than the ring of a window under short passes.
TEST_P(OneHash, HoweverAPromptIsCut) {
  std::vector<int32_t> prompt(on_gpu_ ? 2400 : 130);
  for (size_t i = 0; i < prompt.size(); ++i) {
    prompt[i] = static_cast<int32_t>((i * i * 7 + i / 3) % kVocabulary);
  }
  const auto in_passes_of = [&](int tokens) {
    return bits_of({.context = 1}, {.steps = 2, .prompts = {prompt}, .prompt_pass = tokens});
  };
  const std::vector<std::string> whole = in_passes_of(2048);
  for (const int tokens : {on_gpu_ ? 333 : 67, 13, 1}) {
    EXPECT_EQ(in_passes_of(tokens), whole) << tokens;
  }
}

std::string second_as_name(const testing::TestParamInfo<OneHash::ParamType>& info) {
  std::string name = std::get<1>(info.param);
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Cpu, OneHash,
                         testing::Combine(testing::Values("cpu"),
                                          testing::ValuesIn(small_models_and({}))),
                         second_as_name);
INSTANTIATE_TEST_SUITE_P(Cuda, OneHash,
                         testing::Combine(testing::Values("cuda:0"),
                                          testing::ValuesIn(small_models_and(
                                              {"bonsai-mini", "gemma4-mini", "qwen3-moe-mini"}))),
                         second_as_name);

TEST(SmallModels, HaveEveryArchitecture) {
  std::set<Architecture> found;
  for (const std::string& name : small_models_and({})) {
    found.insert(load_model(SmallModel(name).path()).architecture);
  }
  EXPECT_EQ(found.size(), kArchitectures.size());
}

TEST(LongRope, TheCellAloneChoosesTheFactors) {
  const SmallModel model("phi3", {{"original_max_position_embeddings", 100},
                                  {"max_position_embeddings", 400},
                                  {"rope_scaling",
                                   {{"type", "longrope"},
                                    {"short_factor", std::vector(32, 1.0)},
                                    {"long_factor", std::vector(32, 4.0)}}}});
  const auto worker = make_worker("cpu");
  const std::vector<int32_t> prompt(70, 5), longer(200, 7);
  const auto first_bits = [&](int context, const sdk::DecodeRequest& request) {
    const sdk::Cell cell{
        .model = model.path(), .batch = std::ssize(request.prompts), .context = context};
    const sdk::Handle handle = worker->prepare(cell, {}).handle;
    std::string bits = worker->decode(handle, request).bits[0];
    worker->release(handle);
    return bits;
  };
  const std::string alone = first_bits(100, {.steps = 2, .prompts = {prompt}, .prompt_pass = 1});
  EXPECT_EQ(first_bits(100, {.steps = 2, .prompts = {prompt}, .prompt_pass = 70}), alone);
  EXPECT_EQ(first_bits(100, {.steps = 2, .prompts = {prompt, longer}}), alone);
  EXPECT_NE(first_bits(1, {.steps = 2, .prompts = {prompt}}), alone);
  EXPECT_THAT([&] { first_bits(1, {.steps = 2, .prompts = {longer}}); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("at least 100")));
}

TEST(PassSize, ChangesTheBytesButNeitherTheBitsNorTheArithmetic) {
  const SmallModel model("mistral");
  const auto worker = make_worker("cpu");
  const sdk::Cell cell{.model = model.path(), .phase = "prefill", .context = 150};
  const sdk::Handle small = worker->prepare(cell, {{"pass", "tokens-64"}}).handle;
  const sdk::Handle large = worker->prepare(cell, {{"pass", "tokens-2048"}}).handle;
  EXPECT_EQ(worker->verify(small).bits, worker->verify(large).bits);
  EXPECT_GT(worker->run(small).bytes, 2 * worker->run(large).bytes.value());

  constexpr int kQueries = 4 * 64, kKeys = 2 * 64;
  constexpr int64_t kWeightsOfALayer = int64_t{kWidth} * (2 * kQueries + 2 * kKeys + 3 * kFfn);
  int64_t expected = int64_t{2} * kWidth * kVocabulary;
  for (int position = 0; position < cell.context; ++position) {
    expected +=
        2 * (2 * kWeightsOfALayer + int64_t{4} * kQueries * std::min(position + 1, kWindow));
  }
  EXPECT_EQ(worker->run(small).flop_count, expected);
  EXPECT_EQ(worker->run(large).flop_count, expected);
  EXPECT_EQ(worker->decode(small, {.steps = 2}).flop_count, expected);
  int64_t of_kernels = 0;
  for (const auto& kernel : worker->profile(large)) of_kernels += kernel.flop_count.value();
  EXPECT_EQ(of_kernels, expected);
}

TEST(ManyRows, ChangeWhatATuneSearches) {
  const auto worker = make_worker("cpu");
  const SmallModel model("llama");
  const auto searched = [&](const char* phase, int context, const char* name) {
    const auto sites =
        worker->describe({.model = model.path(), .phase = phase, .context = context}).sites;
    std::vector<std::string> names;
    for (const sdk::Variant& variant : std::ranges::find(sites, name, &sdk::Site::name)->variants) {
      if (!variant.skipped_by_default) names.push_back(variant.name);
    }
    return names;
  };
  using testing::ElementsAre;
  EXPECT_THAT(searched("decode", 512, "ffn_down"), ElementsAre("strip-2", "strip-4"));
  EXPECT_THAT(searched("prefill", 512, "ffn_down"), testing::Contains("unpacked-32"));
  EXPECT_THAT(searched("prefill", 512, "head"), ElementsAre("strip-4"));
  EXPECT_THAT(searched("prefill", 100, "pass"), ElementsAre("tokens-64", "tokens-512"));
}

TEST(ManyRows, AloneHaveAPeakAndOnlyAPrefillAPassSize) {
  const auto worker = make_worker("cpu");
  const SmallModel model("llama");
  const sdk::Description one = worker->describe({.model = model.path()});
  EXPECT_EQ(one.peak_flop_rate, std::nullopt);
  EXPECT_EQ(std::ranges::count(one.sites, "pass", &sdk::Site::name), 0);
  EXPECT_GT(worker->describe({.model = model.path(), .batch = 64}).peak_flop_rate, 0);
}

}  // namespace
}  // namespace abba::decode
