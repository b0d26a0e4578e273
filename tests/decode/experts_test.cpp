// What a step with experts chooses, and what it counts as read.

#include <gmock/gmock.h>

#include <set>

#include "decode/run/decoder.hpp"
#include "decode/worker/worker.hpp"

namespace abba::decode {
namespace {

class SeededExperts : public testing::Test {
 protected:
  // Each layer's choices in the last step.
  std::vector<std::vector<int32_t>> choices(Decoder& decoder) {
    std::vector<std::vector<int32_t>> all;
    for (const Launch& launch : decoder.schedule({}).launches) {
      const auto* route = std::get_if<Route>(&launch.call);
      if (route == nullptr) continue;
      all.push_back(device_->download(route->chosen, int64_t{route->rows} * route->used));
    }
    return all;
  }

  // The bytes of the different experts that the last step chose.
  int64_t chosen_bytes(Decoder& decoder) {
    int64_t bytes = 0;
    for (size_t layer = 0; const std::vector<int32_t>& chosen : choices(decoder)) {
      const Experts& experts = model_.layers.at(layer++).experts;
      for (const int32_t expert : std::set(chosen.begin(), chosen.end())) {
        for (const auto* all : {&experts.gate, &experts.up, &experts.down}) {
          bytes += storage_bytes(all->at(expert).matrix);
        }
      }
    }
    return bytes;
  }

  static int64_t counted_bytes(Decoder& decoder) {
    Schedule experts;
    for (const Launch& launch : decoder.schedule({}).launches) {
      if (std::holds_alternative<ExpertGemv>(launch.call)) experts.launches.push_back(launch);
    }
    return bytes_moved(experts, {}) + decoder.further_bytes();
  }

  static constexpr const char* kModel = "qwen3-moe-mini";
  std::unique_ptr<Device> device_ = open_device("cpu");
  Model model_ = load_model(kModel);
  WeightStore weights_{*device_, model_};
  Compiler compiler_;
};

TEST_F(SeededExperts, AreCountedOnceWhateverRowsShareThem) {
  for (const int batch : {1, 3}) {
    State state(*device_, model_, {.batch = batch, .context = 8}, 16, 1);
    Decoder decoder(compiler_, weights_, state, {});
    decoder.start_at_context();
    decoder.step();
    EXPECT_EQ(counted_bytes(decoder), chosen_bytes(decoder));
    EXPECT_EQ(decoder.further_bytes() > 0, batch > 1);
  }
}

TEST_F(SeededExperts, AreCountedAlikeByATimedRunAndADecode) {
  const auto worker = make_worker("cpu");
  for (const char* phase : {"decode", "prefill"}) {
    sdk::Cell cell{.model = kModel, .context = 8};
    cell.phase = phase;
    cell.batch = 3;
    const sdk::Handle handle = worker->prepare(cell, {}).handle;
    const sdk::Timing timing = worker->run(handle);
    const int64_t steps = cell.phase == "decode" ? timing.tokens.value() / cell.batch : 1;
    EXPECT_EQ(worker->decode(handle, {.steps = steps}).bytes, timing.bytes) << phase;
  }
}

TEST_F(SeededExperts, ShareTheLoad) {
  constexpr int kBatch = 16;
  constexpr int kSteps = 8;
  State state(*device_, model_, {.batch = kBatch, .context = 8}, 16, 1);
  Decoder decoder(compiler_, weights_, state, {});
  decoder.start_at_context();
  std::vector loads(model_.layers.size(), std::vector<int>(model_.experts.count));
  for (int step = 0; step < kSteps; ++step) {
    decoder.step();
    for (size_t layer = 0; const std::vector<int32_t>& chosen : choices(decoder)) {
      for (const int32_t expert : chosen) ++loads.at(layer).at(expert);
      ++layer;
    }
  }
  const int mean = kBatch * kSteps * model_.experts.used / model_.experts.count;
  using namespace testing;
  EXPECT_THAT(loads, Each(Each(AllOf(Ge(mean / 3), Le(2 * mean)))));
}

}  // namespace
}  // namespace abba::decode
