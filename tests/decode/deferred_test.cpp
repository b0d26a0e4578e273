// A step may leave updates of the recurrent state to later ones, and nothing else may notice.

#include <gmock/gmock.h>

#include "decode/run/decoder.hpp"
#include "decode/run/transcript.hpp"
#include "kernels/chain/deferred_delta.hpp"
#include "kernels/device/backends.hpp"
#include "tests/support/gpu.hpp"

namespace abba::decode {
namespace {

struct HybridDecode {
  explicit HybridDecode(const std::string& name) : device(open_device(name)) {}

  Decoder decoder_for(const Plan& plan) { return {compiler, weights, state, plan}; }

  std::unique_ptr<Device> device;
  Model model = load_model("bonsai-mini");
  WeightStore weights{*device, model};
  State state{*device, model, {.batch = 2, .context = 8}, 32, 4};
  Compiler compiler;
  const std::vector<int32_t> prompt = {3, 14, 15, 9, 26};
};

TEST(DeferredUpdates, KeepAPromptFromFollowingAStep) {
  HybridDecode decode("cpu");
  Decoder decoder = decode.decoder_for({});
  decoder.start_at_context();
  decoder.step();
  EXPECT_THAT([&] { decoder.feed(0, decode.prompt, 4); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("follow a step")));
  decoder.start_empty();
  EXPECT_GT(decoder.feed(0, decode.prompt, 4), 0);
}

TEST(CudaDeferredUpdates, ChangeNoBitOfTheNextDecodeOnTheSameState) {
  ABBA_NEED_GPU(cuda::absence().empty(), cuda::absence());
  HybridDecode decode("cuda:0");
  const auto bits_of = [&](const Plan& plan, bool prompted) {
    Decoder decoder = decode.decoder_for(plan);
    prompted ? decoder.start_empty() : decoder.start_at_context();
    // The prompt's last pass has one token, as a step has.
    for (int sequence = 0; sequence < 2 && prompted; ++sequence) {
      decoder.feed(sequence, decode.prompt, 4);
    }
    Transcript transcript(2);
    for (int step = 0; step <= 2 * kDeferredTokens; ++step) {
      decoder.step();
      transcript.record(*decode.device, decode.state);
    }
    return transcript.bits();
  };
  for (const bool prompted : {false, true}) {
    const std::string bits = bits_of({}, prompted);
    EXPECT_EQ(bits_of({}, prompted), bits);
    EXPECT_EQ(bits_of({{"delta_net", "registers-128"}}, prompted), bits);
  }
}

}  // namespace
}  // namespace abba::decode
