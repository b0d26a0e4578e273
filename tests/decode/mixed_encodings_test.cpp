// Any matrix of a model may have any encoding, whatever its neighbours have.

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "decode/model/seeded.hpp"
#include "decode/run/decoder.hpp"
#include "kernels/device/backends.hpp"
#include "tests/support/gpu.hpp"

namespace abba::decode {
namespace {

// Every width is a whole number of any encoding's blocks.
Model small_model(const std::string& type) {
  nlohmann::json config = {{"model_type", type},       {"hidden_size", 256},
                           {"intermediate_size", 256}, {"num_hidden_layers", 2},
                           {"num_attention_heads", 4}, {"num_key_value_heads", 1},
                           {"head_dim", 64},           {"vocab_size", 61}};
  // Every token uses both experts, so that no rounding can change the choice.
  config.update({{"num_experts", 2}, {"num_experts_per_tok", 2}, {"moe_intermediate_size", 256}});
  if (type.starts_with("qwen3_5")) {
    config.update({{"full_attention_interval", 2},
                   {"linear_num_key_heads", 1},
                   {"linear_num_value_heads", 2}});
  }
  if (type == "gemma4") config.update({{"sliding_window", 4}, {"global_head_dim", 64}});
  return seeded_model(read_config(Settings(config)));
}

std::vector<Weights*> matrices_of(Model& model) {
  std::vector<Weights*> all = {&model.embedding, &model.head};
  for (Layer& layer : model.layers) {
    all.insert(all.end(), {&layer.q, &layer.k, &layer.v, &layer.qkv, &layer.z, &layer.a, &layer.b,
                           &layer.out, &layer.gate, &layer.up, &layer.down});
    for (auto* experts : {&layer.experts.gate, &layer.experts.up, &layer.experts.down}) {
      for (Weights& expert : *experts) all.push_back(&expert);
    }
  }
  std::erase_if(all, [](const Weights* weights) { return !weights->present(); });
  return all;
}

Model dequantized(Model model) {
  for (Weights* weights : matrices_of(model)) {
    std::vector<std::byte> storage(storage_bytes(weights->matrix));
    const Matrix matrix = placed_at(weights->matrix, storage.data());
    cpu::fill(fill_of(matrix, weights->seed, weights->deviation), {});
    const auto values = std::make_shared<std::vector<float>>();
    for (int row = 0; row < matrix.rows; ++row) {
      for (int col = 0; col < matrix.cols; ++col) {
        values->push_back(static_cast<float>(weight_at(matrix, row, col)));
      }
    }
    weights->matrix = {.encoding = Encoding::f32,
                       .rows = matrix.rows,
                       .cols = matrix.cols,
                       .data = reinterpret_cast<const std::byte*>(values->data())};
    model.mappings.push_back(values);
  }
  return model;
}

// The last sequence's logits after its prompt, and after a step on a fixed token.
std::vector<float> logits_of(Device& device, const Model& model, int batch, bool fused) {
  constexpr int kPass = 4;
  WeightStore weights(device, model);
  State state(device, model, {.batch = batch}, 16, kPass);
  Plan plan;
  for (const StepSite& site : step_sites_of(model, device.capabilities())) {
    plan[site.name] = fused ? site.default_variant : site.variants.front();
  }
  Compiler compiler;
  Decoder decoder(compiler, weights, state, plan);
  decoder.start_empty();
  const std::vector<int32_t> prompt = {3, 14, 15, 9, 26, 5};
  for (int sequence = 0; sequence < batch; ++sequence) {
    decoder.feed(sequence, std::span(prompt).subspan(batch - 1 - sequence), kPass);
  }
  const float* last = state.logits.last(model.vocabulary).data();
  std::vector<float> logits = device.download(last, model.vocabulary);
  device.copy(&state.tokens.back(), prompt.data(), sizeof(int32_t));
  decoder.step();
  for (const float logit : device.download(last, model.vocabulary)) logits.push_back(logit);
  return logits;
}

double relative_error(const std::vector<float>& got, const std::vector<float>& expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    error += std::pow(got[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

class MixedEncodings : public testing::TestWithParam<std::tuple<std::string, std::string>> {};

TEST_P(MixedEncodings, GiveTheDequantizedLogitsAtAnyBatchSize) {
  // The twin keeps activations in fp32 where the model rounds them to 16 bits, by up to 2^-9 each.
  constexpr double kTolerance = 0.02;
  const std::string& device_name = std::get<0>(GetParam());
  if (device_name != "cpu") ABBA_NEED_GPU(cuda::absence().empty(), cuda::absence());
  const auto device = open_device(device_name);
  std::vector<Encoding> encodings;
  for (const Descriptor& format : descriptors()) {
    if (is_computable(format.encoding)) encodings.push_back(format.encoding);
  }
  const auto property = [&] {
    Model model = small_model(std::get<1>(GetParam()));
    // Neighbours often agree, so that they are fused too.
    Encoding encoding = *rc::gen::elementOf(encodings);
    for (Weights* weights : matrices_of(model)) {
      encoding = *rc::gen::weightedOneOf<Encoding>(
          {{1, rc::gen::just(encoding)}, {3, rc::gen::elementOf(encodings)}});
      weights->matrix.encoding = encoding;
      RC_LOG() << describe(encoding).name << ' ';
    }
    for (Layer& layer : model.layers) {
      for (auto* experts : {&layer.experts.gate, &layer.experts.up, &layer.experts.down}) {
        for (Weights& expert : *experts) expert.matrix.encoding = experts->front().matrix.encoding;
      }
    }
    model.residual_type = *rc::gen::element(Scalar::f32, Scalar::bf16);
    const std::vector<float> alone = logits_of(*device, model, 1, true);
    RC_ASSERT(relative_error(alone, logits_of(*device, dequantized(model), 1, true)) < kTolerance);
    RC_ASSERT(logits_of(*device, model, 3, true) == alone);
    RC_ASSERT(logits_of(*device, model, 2, false) == alone);
  };
  rc::detail::TestParams parameters = rc::detail::configuration().testParams;
  parameters.maxSuccess /= 10;  // a case is four decodes
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

auto architectures_on(const char* device) {
  return testing::Combine(testing::Values(device),
                          testing::Values("llama", "qwen3_5", "gemma4", "qwen3_5_moe"));
}

std::string architecture_name(const testing::TestParamInfo<MixedEncodings::ParamType>& info) {
  return std::get<1>(info.param);
}

INSTANTIATE_TEST_SUITE_P(Cpu, MixedEncodings, architectures_on("cpu"), architecture_name);
INSTANTIATE_TEST_SUITE_P(Cuda, MixedEncodings, architectures_on("cuda:0"), architecture_name);

std::vector<std::string> site_names(const Model& model) {
  std::vector<std::string> names;
  for (const Site& site : sites_of(*open_device("cpu"), model, {.context = 1})) {
    names.push_back(site.name);
  }
  return names;
}

TEST(Fusions, JoinOnlyMatricesOfOneEncoding) {
  Model model = small_model("llama");
  EXPECT_THAT(site_names(model),
              testing::ElementsAre("translate", "embed", "input_norm", "attention_in", "pool_write",
                                   "attention", "attention_out", "ffn_norm", "ffn_gate_up",
                                   "ffn_down", "mixer_norm", "head", "sample"));
  model.layers[0].v.matrix.encoding = Encoding::f32;
  model.layers[1].up.matrix.encoding = Encoding::f32;
  EXPECT_THAT(site_names(model), testing::IsSupersetOf({"attention_in_2", "attention_in_3",
                                                        "ffn_gate_up", "ffn_gate", "ffn_up"}));
}

}  // namespace
}  // namespace abba::decode
