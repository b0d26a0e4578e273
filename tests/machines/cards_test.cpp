// Each card's default plan against that card's limits. The real launchers run, on a pretend CUDA
// runtime that checks each launch and runs nothing.

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <bit>
#include <map>

#include "decode/step/schedule.hpp"
#include "kernels/device/backends.hpp"
#include "kernels/layout/moves.hpp"

namespace {

struct Card {
  const char* name;
  int architecture, multiprocessors;
  int shared_kib;  // for one block, from the CUDA Programming Guide's table of compute capabilities
};

void PrintTo(const Card& card, std::ostream* out) { *out << card.name; }

constexpr Card kCards[] = {{"A100", 80, 108, 163},       {"A100_MIG_1g", 80, 14, 163},
                           {"RTX_3090", 86, 82, 99},     {"RTX_A2000", 86, 26, 99},
                           {"L4", 89, 58, 99},           {"H100", 90, 132, 227},
                           {"H100_MIG_1g", 90, 16, 227}, {"B200", 100, 148, 227},
                           {"RTX_5090", 120, 170, 99},   {"GB10", 121, 48, 99}};
constexpr int kSharedWithoutAsking = 48 << 10;

struct Machine {
  std::vector<Card> cards;                  // The first is the current one.
  std::map<const void*, int> shared_asked;  // by kernel
  int64_t launches = 0;
  std::map<std::byte*, int64_t> sizes;
  int64_t held = 0, most_held = 0;  // bytes
} machine;

}  // namespace

extern "C" {

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(machine.cards.size());
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDevice(int* index) {
  *index = 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int index) {
  const Card& card = machine.cards.at(index);
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor: *value = card.architecture / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = card.architecture % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = card.multiprocessors; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = card.shared_kib << 10; break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: *value = (card.shared_kib + 1) << 10; break;
    case cudaDevAttrReservedSharedMemoryPerBlock: *value = 1 << 10; break;
    default: ADD_FAILURE() << "the pretend cards lack attribute " << which;
  }
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  *attributes = {};
  attributes->ptxVersion = machine.cards[0].architecture;
  attributes->maxDynamicSharedSizeBytes = machine.shared_asked[kernel];
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute which, int value) {
  // A cluster of more than 8 blocks needs a whole H100 or B200.
  const Card& card = machine.cards[0];
  if (which == cudaFuncAttributeNonPortableClusterSizeAllowed &&
      (card.architecture / 10 > 10 || card.multiprocessors < 100)) {
    return cudaErrorInvalidClusterSize;
  }
  if (which != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > card.shared_kib << 10) return cudaErrorInvalidValue;
  machine.shared_asked[kernel] = value;
  return cudaSuccess;
}

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                       void** /*arguments*/) {
  ++machine.launches;
  const dim3 grid = config->gridDim, block = config->blockDim;
  const size_t most_shared = std::max(kSharedWithoutAsking, machine.shared_asked[kernel]);
  const unsigned threads = block.x * block.y * block.z;
  if (config->dynamicSmemBytes > most_shared || threads == 0 || threads > 1024 ||
      std::min({grid.x, grid.y, grid.z}) == 0 || std::max(grid.y, grid.z) > 65535) {
    return cudaErrorInvalidConfiguration;
  }
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const bool needs_hopper = attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization ||
                              attribute.id == cudaLaunchAttributeClusterDimension;
    if (needs_hopper && machine.cards[0].architecture < 90) return cudaErrorNotSupported;
  }
  return cudaSuccess;
}
}

namespace abba {
namespace {

// Its memory is addresses alone.
class PretendDevice final : public Device {
 public:
  explicit PretendDevice(const Card& card) : card_(card) {}

  std::string name() const override { return card_.name; }
  Capabilities capabilities() const override {
    return {.backend = Backend::cuda,
            .architecture = card_.architecture,
            .multiprocessors = card_.multiprocessors,
            .shared_bytes = card_.shared_kib << 10,
            .bytes_per_cycle = 10,
            .wgmma = card_.architecture == 90};
  }
  Queue queue() const override { return {}; }
  int64_t free_bytes() const override { return int64_t{1} << 44; }
  int64_t cache_bytes() const override { return 0; }
  Buffer allocate(int64_t bytes) override {
    const int64_t address = std::exchange(next_, next_ + bytes / 256 * 256 + 256);
    auto* buffer = std::bit_cast<std::byte*>(address);
    machine.held += machine.sizes[buffer] = bytes;
    machine.most_held = std::max(machine.most_held, machine.held);
    return {buffer, [](std::byte* freed) { machine.held -= machine.sizes[freed]; }};
  }
  void copy(void*, const void*, int64_t) override {}
  void clear(void*, int64_t, uint8_t) override {}
  void fill(const Fill&) override {}
  Matrix relayout(const Matrix& from, Order to, std::byte* storage) override {
    return relayout_by(from, to, storage, [](const auto&) {});
  }
  void stream_through(const std::byte*, int64_t) override {}
  void synchronize() override {}
  double time(const std::function<void()>&) override { return 0; }

 private:
  Card card_;
  int64_t next_ = int64_t{1} << 32;
};

class Cards : public testing::TestWithParam<Card> {};

TEST_P(Cards, TheDefaultPlanKeepsToTheLimits) {
  using namespace decode;
  machine = {{GetParam()}};
  PretendDevice device(GetParam());
  for (const std::string& preset : preset_names()) {
    const Model model = load_model(preset);
    WeightStore weights(device, model);
    Plan plan;
    for (const StepSite& site : step_sites_of(model, device.capabilities())) {
      plan[site.name] = site.default_variant;
    }
    for (const Cell& cell : {Cell{.batch = 1, .context = 32768}, Cell{.batch = 8, .context = 512},
                             Cell{.batch = kMaxBatch, .context = 16},
                             Cell{.phase = Phase::prefill, .batch = 1, .context = kMaxPass}}) {
      const Pass pass = main_pass(cell, pass_size_of(cell, device.capabilities()));
      const State state(device, model, cell, cell.context + 1, pass.tokens);
      const Schedule schedule = schedule_of(pass, plan, weights, state);
      machine.launches = 0;
      for (const Task& task : schedule.tasks) {
        ASSERT_NO_THROW(task.run(schedule.queue)) << task.name() << " of " << preset << ", batch "
                                                  << cell.batch << ", context " << cell.context;
      }
      EXPECT_GE(machine.launches, std::ssize(schedule.tasks));
    }
  }
}

TEST_P(Cards, APromptGetsGemms) {
  using namespace decode;
  machine = {{GetParam()}};
  PretendDevice device(GetParam());
  const Cell cell{.phase = Phase::prefill, .batch = 1, .context = kMaxPass};
  for (const std::string& preset : preset_names()) {
    for (const Site& site : sites_of(device, load_model(preset), cell)) {
      const bool multiplies =
          std::holds_alternative<Gemv>(site.call) || std::holds_alternative<ExpertGemv>(site.call);
      if (!multiplies || site.name == "head") continue;
      EXPECT_THAT(default_variant(site.call, device.capabilities()).name,
                  testing::StartsWith("gemm"))
          << site.name << " of " << preset;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Pretend, Cards, testing::ValuesIn(kCards));

TEST(Loading, NeedsLittleMoreRoomThanDecoding) {
  using namespace decode;
  for (const char* preset : {"llama-8b-q4_k_m", "qwen3-30b-a3b-q4_k_m", "bonsai-27b"}) {
    machine = {{kCards[5]}};
    PretendDevice device(machine.cards[0]);
    const Model model = load_model(preset);
    WeightStore weights(device, model);
    const Cell cell{.batch = 1, .context = 512};
    const State state(device, model, cell, cell.context + 1, 1);
    Plan plan;
    for (const StepSite& site : step_sites_of(model, device.capabilities())) {
      plan[site.name] = site.default_variant;
    }
    const Schedule schedule = schedule_of(main_pass(cell, 1), plan, weights, state);
    EXPECT_GE(machine.held, weight_bytes(model)) << preset;
    EXPECT_LT(machine.most_held - machine.held, machine.held / 200) << preset;
  }
}

TEST(OldCards, ArePassedOverUnlessNamed) {
  constexpr Card kOld{"T4", 75, 40, 64};
  machine = {{kOld, kCards[0]}};
  EXPECT_EQ(cuda::first_supported_device(), 1);
  EXPECT_THAT([] { open_device("cuda:0"); }, testing::ThrowsMessage<std::invalid_argument>(
                                                 testing::HasSubstr("older than sm_80")));
  machine = {{kOld}};
  EXPECT_EQ(open_device("auto")->capabilities().backend, Backend::cpu);
}

}  // namespace
}  // namespace abba
