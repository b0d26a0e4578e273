// The whole decode's promises, for every architecture on every back end.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "decode/worker/worker.hpp"
#include "kernels/device/backends.hpp"
#include "tests/support/gpu.hpp"

namespace abba::decode {
namespace {

using Prompt = std::vector<int32_t>;
using testing::HasSubstr;

// Two layers of each architecture, with a window that a short prompt goes well past.
sdk::Json config_of(const std::string& name) {
  sdk::Json config = {{"model_type", "qwen3"},    {"hidden_size", 128},
                      {"intermediate_size", 256}, {"num_hidden_layers", 2},
                      {"num_attention_heads", 4}, {"num_key_value_heads", 2},
                      {"head_dim", 64},           {"vocab_size", 251},
                      {"rms_norm_eps", 1e-6},     {"dtype", "bfloat16"}};
  if (name == "llama")
    config.update({{"model_type", "llama"}, {"dtype", "float32"}, {"head_dim", 24}});
  if (name.ends_with("_q4")) config["quantization"] = {{"bits", 4}, {"group_size", 64}};
  if (name.ends_with("_moe")) {
    config.update({{"num_experts", 6}, {"moe_intermediate_size", 64}});
    config[name == "gemma4_moe" ? "top_k_experts" : "num_experts_per_tok"] = 2;
    config["enable_moe_block"] = name == "gemma4_moe";
  }
  if (name == "qwen35_moe") {
    config.update({{"model_type", "qwen3_5_moe"},
                   {"quantization", {{"bits", 4}, {"group_size", 64}}},
                   {"shared_expert_intermediate_size", 128},
                   {"full_attention_interval", 2},
                   {"linear_num_key_heads", 1},
                   {"linear_num_value_heads", 2}});
  }
  if (name.starts_with("gemma4")) {
    config.update({{"model_type", "gemma4_text"},
                   {"layer_types", {"sliding_attention", "full_attention"}},
                   {"sliding_window", 12},
                   {"global_head_dim", 128},
                   {"attention_k_eq_v", true},
                   {"num_global_key_value_heads", 1},
                   {"hidden_size_per_layer_input", 0}});
  }
  return config;
}

Prompt prompt_of(int length, int seed) {
  Prompt prompt(length);
  for (int i = 0; i < length; ++i) prompt[i] = (seed * 31 + i * i * 7 + i) % 251;
  return prompt;
}

class Decode : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    const auto& [device, model] = GetParam();
    if (device != "cpu") ABBA_NEED_GPU(cuda::absence().empty(), cuda::absence());
    worker_ = make_worker(device);
    cell_ = {.model = model, .context = 40};
    if (model.ends_with("-mini")) return;
    std::filesystem::create_directories(folder_);
    cell_.model = folder_ / "config.json";
    std::ofstream(cell_.model) << config_of(model);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  template <class Use>
  auto with_instance(const sdk::Plan& plan, const Use& use) {
    const sdk::Handle handle = worker_->prepare(cell_, plan).handle;
    auto result = use(handle);
    worker_->release(handle);
    return result;
  }

  sdk::Decoded decode(const std::vector<Prompt>& prompts, std::optional<int64_t> pass = {}) {
    cell_.batch = std::ssize(prompts);
    return with_instance({}, [&](sdk::Handle handle) {
      return worker_->decode(handle, {.steps = 3, .prompts = prompts, .prompt_pass = pass});
    });
  }

  sdk::Verification verify(const sdk::Plan& plan) {
    return with_instance(plan, [&](sdk::Handle handle) { return worker_->verify(handle); });
  }

  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("abba-decode-test-" + std::to_string(getpid()));
  std::unique_ptr<sdk::Worker> worker_;
  sdk::Cell cell_;
};

TEST(TiedHead, IsOfferedNoEmbeddingThatWouldDoubleItsTable) {
  ABBA_NEED_GPU(cuda::absence().empty(), cuda::absence());
  const sdk::Description description =
      make_worker("cuda:0")->describe({.model = "gemma4-mini:q8_0"});
  const auto embed = std::ranges::find(description.sites, "embed", &sdk::Site::name);
  ASSERT_GT(embed->variants.size(), 2);
  for (const sdk::Variant& variant : embed->variants) {
    EXPECT_EQ(variant.skipped_by_default, !variant.name.starts_with("tiles-")) << variant.name;
  }
}

TEST_P(Decode, ASequenceHasItsOwnBitsInABatchOfMixedLengths) {
  std::vector<Prompt> prompts;
  for (const int length : {5, 1, 33, 2, 17, 16, 9, 3}) prompts.push_back(prompt_of(length, length));
  const sdk::Decoded batch = decode(prompts);
  for (const int sequence : {0, 2, 7}) {
    EXPECT_EQ(decode({prompts[sequence]}).bits.at(0), batch.bits.at(sequence)) << sequence;
  }
  EXPECT_EQ(std::set(batch.bits.begin(), batch.bits.end()).size(), prompts.size());
}

TEST_P(Decode, APromptHasTheSameBitsHoweverItIsCut) {
  const Prompt prompt = prompt_of(19, 1);
  const std::string whole = decode({prompt}).bits.at(0);
  EXPECT_EQ(decode({prompt}, 10).bits.at(0), whole);
  EXPECT_EQ(decode({prompt}, 1).bits.at(0), whole);
}

// A window's pages are a ring of little more than a pass, so this goes round it.
TEST_P(Decode, ALongPromptHasTheSameBitsInAnyPasses) {
  const Prompt prompt = prompt_of(150, 2);
  EXPECT_EQ(decode({prompt}, 64).bits, decode({prompt}, 23).bits);
}

TEST_P(Decode, StepsContinueAPromptAsMorePromptWould) {
  Prompt prompt = prompt_of(14, 3);
  const Prompt tokens = decode({prompt}).tokens.at(0);
  prompt.push_back(tokens.at(0));
  const Prompt rest = decode({prompt}).tokens.at(0);
  EXPECT_EQ(Prompt(rest.begin(), rest.end() - 1), Prompt(tokens.begin() + 1, tokens.end()));
}

TEST_P(Decode, ASeedGivesTheSameTokensAtAnyBatchSize) {
  const Prompt prompt = prompt_of(4, 4);
  const Prompt greedy = decode({prompt}).tokens.at(0);
  cell_.sampling = "seeded";
  cell_.temperature = 20;
  const Prompt alone = decode({prompt}).tokens.at(0);
  EXPECT_NE(alone, greedy);
  EXPECT_EQ(decode({prompt_of(2, 5), prompt_of(7, 6), prompt}).tokens.at(2), alone);
  cell_.sampling_seed = 1;
  EXPECT_NE(decode({prompt}).tokens.at(0), alone);
}

TEST_P(Decode, EveryRunStartsFromTheSameState) {
  for (const char* phase : {"decode", "prefill"}) {
    cell_.phase = phase;
    const sdk::Handle handle = worker_->prepare(cell_, {}).handle;
    const std::string bits = worker_->verify(handle).bits;
    const sdk::Timing timing = worker_->run(handle);
    EXPECT_EQ(worker_->verify(handle).bits, bits) << phase;
    EXPECT_GT(timing.bytes, 0);
    EXPECT_EQ(worker_->run(handle).bytes, timing.bytes);
  }
}

TEST_P(Decode, VariantsOfOneClassKeepTheBits) {
  const sdk::Description description = worker_->describe(cell_);
  const std::string bits = verify({}).bits;
  // Round k gives each site its k-th variant: of the default's class, then of any.
  for (const bool same_class : {true, false}) {
    for (size_t round = 0, changed = 1; changed > 0; ++round) {
      sdk::Plan plan;
      for (const sdk::Site& site : description.sites) {
        const std::string numerics =
            std::ranges::find(site.variants, site.default_variant, &sdk::Variant::name)->numerics;
        std::vector<sdk::Variant> variants = site.variants;
        std::erase_if(variants,
                      [&](const auto& v) { return (v.numerics == numerics) != same_class; });
        if (round < variants.size()) plan[site.name] = variants[round].name;
      }
      changed = plan.size();
      const sdk::Verification result = verify(plan);
      SCOPED_TRACE(sdk::Json(plan).dump());
      EXPECT_EQ(result.finite, true);
      EXPECT_LE(result.tolerance_used.value(), 1);
      EXPECT_TRUE(!same_class || result.bits == bits);
    }
  }
}

using DecodeCupti = Decode;

TEST_P(DecodeCupti, ProfilesEverySiteThatRunsAKernel) {
  const sdk::Prepared prepared = worker_->prepare(cell_, {});
  std::set<std::string> sites;
  for (const sdk::KernelProfile& kernel : worker_->profile(prepared.handle)) {
    for (const std::string& site : kernel.served_sites()) sites.insert(site);
    EXPECT_GT(kernel.seconds, 0) << kernel.site;
    EXPECT_NE(kernel.achieved_occupancy.has_value(), !kernel.missing.empty()) << kernel.site;
  }
  for (const auto& [site, variant] : prepared.plan.value()) {
    if (site == "launch" || site == "delta_fusion") continue;
    EXPECT_THAT(sites, testing::Contains(site));
  }
}

std::string model_name(const testing::TestParamInfo<Decode::ParamType>& info) {
  std::string name = std::get<1>(info.param);
  std::ranges::replace(name, '-', '_');
  return name;
}

auto on(const char* device, const std::vector<std::string>& models) {
  return testing::Combine(testing::Values(device), testing::ValuesIn(models));
}

// Each architecture, and between them each kind of weights.
const std::vector<std::string> kModels = {"bonsai-mini",    "llama",      "qwen3_q4",  "gemma4",
                                          "qwen3-moe-mini", "qwen35_moe", "gemma4_moe"};

INSTANTIATE_TEST_SUITE_P(Cpu, Decode, on("cpu", kModels), model_name);
INSTANTIATE_TEST_SUITE_P(Cuda, Decode, on("cuda:0", kModels), model_name);
INSTANTIATE_TEST_SUITE_P(Cpu, DecodeCupti, on("cpu", {"bonsai-mini"}), model_name);
INSTANTIATE_TEST_SUITE_P(Cuda, DecodeCupti, on("cuda:0", {"bonsai-mini"}), model_name);

TEST(Worker, RefusesWhatItDoesNotHaveAndCarriesOn) {
  const auto worker = make_worker("cpu");
  const auto ask = [&](const char* request) {
    return sdk::Json::parse(sdk::answer(*worker, request));
  };
  const auto expect_refusal = [&](const char* request, const char* kind, const char* cause) {
    const sdk::Json reply = ask(request);
    EXPECT_EQ(reply.value("kind", ""), kind) << request;
    EXPECT_THAT(reply.value("error", ""), HasSubstr(cause));
  };
  expect_refusal(R"({"op":"prepare","plan":{"nowhere":"full"}})", "invalid-plan", "ffn_down");
  expect_refusal(R"({"op":"prepare","plan":{"ffn_down":"fool"}})", "invalid-plan", "full");
  expect_refusal(R"({"op":"prepare","cell":{"batch":257}})", "invalid-input", "batch is 257");
  expect_refusal(R"({"op":"prepare","cell":{"context":0}})", "invalid-input", "context is 0");
  expect_refusal(R"({"op":"prepare","cell":{"phase":"train"}})", "invalid-input", "train");
  expect_refusal(R"({"op":"run","handle":1})", "invalid-input", "handle 1");
  ASSERT_EQ(ask(R"({"op":"prepare","cell":{"context":4}})")["handle"], 1);
  expect_refusal(R"({"op":"decode","handle":1,"prompts":[[]]})", "invalid-input", "length");
  expect_refusal(R"({"op":"decode","handle":1,"prompts":[[1],[2]]})", "invalid-input",
                 "batch of 1");
  EXPECT_GT(ask(R"({"op":"run","handle":1})")["seconds"], 0);
}

}  // namespace
}  // namespace abba::decode
