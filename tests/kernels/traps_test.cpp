// Ids, positions and pages lie in device memory, where no host check sees them. A bad one throws
// on the CPU, and traps on CUDA.

#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

#include "tests/kernels/devices.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/stage.hpp"
#include "variants/registry.hpp"

namespace abba::checks {
namespace {

enum class Field : uint8_t { id, start, page };

struct BadValue {
  const char* name;
  Cases (*cases)();
  Field field;
  bool too_high;  // by one; otherwise it is -1
  const char* named;
};

void PrintTo(const BadValue& bad, std::ostream* stream) { *stream << bad.name; }

constexpr auto kBadValues = std::to_array<BadValue>({
    {"negative_id", embed_cases, Field::id, false, "ids"},
    {"id_past_the_table", embed_cases, Field::id, true, "ids"},
    {"write_before_the_start", pool_write_cases, Field::start, false, "batch.start"},
    {"write_past_the_limit", pool_write_cases, Field::start, true, "batch.start"},
    {"write_to_a_tombstone", pool_write_cases, Field::page, false, "batch.pages"},
    {"write_past_the_pool", pool_write_cases, Field::page, true, "batch.pages"},
    {"attend_before_the_start", attention_cases, Field::start, false, "batch.start"},
    {"attend_past_the_limit", attention_cases, Field::start, true, "batch.start"},
    {"attend_to_a_tombstone", attention_cases, Field::page, false, "batch.pages"},
    {"attend_past_the_pool", attention_cases, Field::page, true, "batch.pages"},
    {"negative_expert", expert_gemv_cases, Field::id, false, "chosen"},
    {"expert_past_the_last", expert_gemv_cases, Field::id, true, "chosen"},
});

// Where the field's value for the first row lies, and the least that is too high.
std::pair<const int32_t*, int64_t> locate(const Call& call, Field field) {
  if (const auto* embed = std::get_if<Embed>(&call)) return {embed->ids, embed->table.rows};
  if (const auto* gemv = std::get_if<ExpertGemv>(&call)) return {gemv->chosen, gemv->experts};
  const auto* write = std::get_if<PoolWrite>(&call);
  const Batch& batch = write != nullptr ? write->batch : std::get<Attention>(call).batch;
  const Pool& pool = write != nullptr ? write->pool : std::get<Attention>(call).pool;
  if (field == Field::start) return {batch.start, batch.limit - batch.tokens + 1};
  return {batch.pages + (batch.limit - 1) / kPageSlots, pool.elements / pool.page_elements()};
}

void run_with(Device& device, const BadValue& bad, const Variant& variant) {
  Problem problem(bad.cases().front().shape);
  const Stage stage(device, problem, {.items = 3}, Order::canonical);
  const auto [place, too_high] = locate(stage.call(), bad.field);
  const auto value = static_cast<int32_t>(bad.too_high ? too_high : -1);
  device.copy(const_cast<int32_t*>(place), &value, sizeof value);
  variant.run(stage.call(), device.queue());
  device.synchronize();
}

std::string value_name(const testing::TestParamInfo<BadValue>& info) { return info.param.name; }

class Throws : public test::DeviceTest, public testing::WithParamInterface<BadValue> {
  void SetUp() override { open(Backend::cpu); }
};

TEST_P(Throws, NamingTheField) {
  const BadValue& bad = GetParam();
  for (const Variant* variant : variants_for(bad.cases().front().shape, device_->capabilities())) {
    EXPECT_THAT([&] { run_with(*device_, bad, *variant); },
                testing::ThrowsMessage<std::invalid_argument>(testing::StartsWith(bad.named)))
        << variant->name;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Throws, testing::ValuesIn(kBadValues), value_name);

class Trap : public test::DeviceTest, public testing::WithParamInterface<BadValue> {
  void SetUp() override { open(Backend::cuda); }
};

[[noreturn]] void exit_after(Device& device, const BadValue& bad) {
  try {
    run_with(device, bad, default_variant(bad.cases().front().shape, device.capabilities()));
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    std::_Exit(1);
  }
  std::_Exit(0);
}

// A trap poisons its process. An illegal address would too, and is what the trap must forestall.
TEST_P(Trap, RatherThanStray) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_after(*device_, GetParam()), testing::ExitedWithCode(1),
              "launch failure|illegal instruction");
}

INSTANTIATE_TEST_SUITE_P(Cuda, Trap, testing::ValuesIn(kBadValues), value_name);

}  // namespace
}  // namespace abba::checks
