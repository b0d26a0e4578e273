// The checks themselves: each kind of fault, put into a correct variant, must be found and named.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <set>

#include "tests/kernels/devices.hpp"
#include "variants/checks/checker.hpp"
#include "variants/checks/pages.hpp"

namespace abba::checks {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kWidth = 100;
constexpr int kStride = 104;

Norm norm_shape() {
  return {.rows = 17,
          .width = kWidth,
          .x = given_rows(Scalar::f32, kStride),
          .y = given_rows(Scalar::f32, kStride)};
}

float* y_of(const Norm& norm) { return static_cast<float*>(norm.y.data); }

void nudge(const Norm& norm) {
  for (int64_t row = 0; row < norm.rows; ++row) {
    float& value = y_of(norm)[row * kStride];
    value = std::nextafter(value, 0.0F);
  }
}

class Harness : public testing::Test {
 protected:
  // The default variant, with `fault` called after it.
  template <class Operation, class Fault>
  Variant with_fault(const Operation& shape, Fault fault) {
    Variant variant = default_variant(shape, device_->capabilities());
    variant.name = "faulty";
    variant.run = [run = variant.run, fault](const Call& call, Queue queue) {
      run(call, queue);
      fault(std::get<Operation>(call));
    };
    return variant;
  }

  std::string failure_of(const Call& shape, const std::vector<Variant>& variants) {
    Checker checker(*device_, variants);
    checker.check({{"a test", shape}});
    const CheckResult& result = checker.results().back();
    EXPECT_EQ(result.passed, result.failure.empty());
    EXPECT_EQ(result.passed, result.tolerance_used <= 1);
    return result.failure;
  }

  std::string failure_of(void (*fault)(const Norm&)) {
    return failure_of(norm_shape(), {with_fault(norm_shape(), fault)});
  }

  double used_by(const Variant& variant) {
    return ShapeCheck(*device_, norm_shape()).tolerance_used(variant);
  }

  std::unique_ptr<Device> device_ = open_device("cpu");
};

TEST_F(Harness, PassesACorrectVariant) {
  EXPECT_EQ(failure_of([](const Norm&) {}), "");
  EXPECT_THAT(used_by(with_fault(norm_shape(), [](const Norm&) {})),
              AllOf(testing::Gt(0), testing::Lt(1)));
}

TEST_F(Harness, FindsAnErrorOfOnePartIn100000) {
  const auto fault = [](const Norm& norm) { y_of(norm)[7] *= 1.00001F; };
  EXPECT_THAT(failure_of(fault),
              AllOf(HasSubstr("a test"), HasSubstr("y: "), HasSubstr("element 7")));
  EXPECT_THAT(used_by(with_fault(norm_shape(), fault)), AllOf(testing::Gt(1), testing::Lt(100)));
}

TEST_F(Harness, NeverPassesNan) {
  const auto fault = [](const Norm& norm) { y_of(norm)[(norm.rows - 1) * kStride + 99] = NAN; };
  EXPECT_THAT(failure_of(fault), HasSubstr("element 99 is nan"));
  EXPECT_EQ(used_by(with_fault(norm_shape(), fault)), kInfinity);
}

TEST_F(Harness, FindsUnwrittenOutputsOfEveryType) {
  Variant idle = with_fault(norm_shape(), [](const Norm&) {});
  idle.run = [](const Call&, Queue) {};
  for (const Scalar type : {Scalar::f32, Scalar::f16, Scalar::bf16}) {
    Norm shape = norm_shape();
    shape.y.type = type;
    EXPECT_THAT(failure_of(shape, {idle}), HasSubstr("100 are wrong"));
    EXPECT_EQ(ShapeCheck(*device_, shape).tolerance_used(idle), kInfinity);
  }
}

TEST_F(Harness, FindsStrayWrites) {
  EXPECT_THAT(failure_of([](const Norm& norm) { y_of(norm)[-1] = 0; }),
              HasSubstr("before its start"));
  EXPECT_THAT(failure_of([](const Norm& norm) { y_of(norm)[kWidth] = 0; }),
              HasSubstr("a stray write: element 100"));
  const auto past_end = [](const Norm& norm) { y_of(norm)[int64_t{norm.rows} * kStride] = 0; };
  EXPECT_THAT(failure_of(past_end), HasSubstr("0 bytes after its end"));
  EXPECT_EQ(used_by(with_fault(norm_shape(), past_end)), kInfinity);
  EXPECT_THAT(failure_of([](const Norm& norm) {
                *static_cast<float*>(const_cast<void*>(norm.x.data)) = 0;
              }),
              HasSubstr("x: a write to an input"));
}

TEST_F(Harness, FindsAStrayWriteInThePool) {
  const Call shape = pool_write_cases().at(1).shape;
  const auto fault = [](const PoolWrite& write) { write.pool.data[3] = 0; };
  EXPECT_THAT(failure_of(shape, {with_fault(std::get<PoolWrite>(shape), fault)}),
              AllOf(HasSubstr("pool: "), HasSubstr("a stray write: element 3")));
}

TEST_F(Harness, FindsBitsThatDependOnTheRowCount) {
  EXPECT_THAT(failure_of([](const Norm& norm) {
                if (norm.rows == 17) nudge(norm);
              }),
              AllOf(HasSubstr("a batch of 17"), HasSubstr("other bits")));
}

TEST_F(Harness, FindsBitsThatDependOnAlignment) {
  EXPECT_THAT(failure_of([](const Norm& norm) {
                if (reinterpret_cast<uintptr_t>(norm.x.data) % 16 != 0) nudge(norm);
              }),
              AllOf(HasSubstr("unaligned"), HasSubstr("other bits")));
}

TEST_F(Harness, HoldsOnlyOneNumericsClassToTheSameBits) {
  std::vector variants = {default_variant(norm_shape(), device_->capabilities()),
                          with_fault(norm_shape(), nudge)};
  EXPECT_THAT(failure_of(norm_shape(), variants),
              HasSubstr("other bits than from " + variants[0].name));
  variants[1].numerics = "another";
  EXPECT_EQ(failure_of(norm_shape(), variants), "");
}

TEST_F(Harness, FindsBitsThatDependOnTheTokensOfACall) {
  DeltaNet shape = std::get<DeltaNet>(delta_net_cases().front().shape);
  shape.sequences = 1;
  shape.tokens = 4;
  const auto fault = [](const DeltaNet& net) {
    float& out = *static_cast<float*>(net.out.data);
    if (net.tokens == 1) out = std::nextafter(out, 0.0F);
  };
  EXPECT_THAT(failure_of(shape, {with_fault(shape, fault)}),
              AllOf(HasSubstr("1 tokens a call"), HasSubstr("other bits")));
}

TEST_F(Harness, ReportsARefusalAsAFailure) {
  EXPECT_THAT(failure_of([](const Norm&) { throw std::invalid_argument("width is odd"); }),
              HasSubstr("width is odd"));
}

// Needs no GPU: `applies` reads only shapes.
TEST(Cases, ReachEveryVariantOfTheRegistry) {
  std::set<const Variant*> reached;
  for (const Suite& suite : suites()) {
    for (const Case& next : suite.cases != nullptr ? suite.cases() : Cases{}) {
      for (const Capabilities device : {Capabilities{}, Capabilities{.avx512 = true},
                                        Capabilities{.backend = Backend::cuda,
                                        .architecture = 90,
                                        .multiprocessors = 132,
                                        .shared_bytes = 227 << 10,
                                        .wgmma = true}}) {
        const std::vector<const Variant*> variants = variants_for(next.shape, device);
#ifndef ABBA_HAS_CUDA
        if (device.backend == Backend::cuda) continue;
#endif
        EXPECT_FALSE(variants.empty()) << suite.name << ", " << next.note;
        reached.insert(variants.begin(), variants.end());
      }
    }
  }
  for (const Variant& variant : all_variants())
    EXPECT_TRUE(reached.contains(&variant)) << variant.name;
}

// Large enough that arrays are repeated on the device, and pages are reused.
class LargeShapes : public test::DeviceTest, public testing::WithParamInterface<Backend> {
  void SetUp() override { open(GetParam()); }
};

TEST_P(LargeShapes, AreWithinTolerance) {
  const Matrix weights{Encoding::pq2_0, Order::canonical, 4099, 5120, given<std::byte>()};
  const Gemv gemv{.weights = weights,
                  .up = weights,
                  .x = given_rows(Scalar::f16, 5120),
                  .y = given_rows(Scalar::f16, 4099),
                  .rows = 9,
                  .epilogue = Epilogue::silu_gate};
  const Attention attention{.batch = batch_shape(6, 1, 1 << 15),
                            .pool = {.layers = 16, .kv_heads = 2, .head_dim = 256},
                            .layer = 11,
                            .heads = 4,
                            .scale = 0.0625F,
                            .out = given_rows(Scalar::f32, 1024)};
  const Sample sample{.rows = 9, .vocabulary = 248320, .temperature = 1};
  for (const Call& shape : {Call(gemv), Call(attention), Call(sample)}) {
    ShapeCheck check(*device_, shape);
    for (const Variant* variant : variants_for(shape, device_->capabilities())) {
      EXPECT_LE(check.tolerance_used(*variant), 1) << variant->name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, LargeShapes, testing::Values(Backend::cpu));
INSTANTIATE_TEST_SUITE_P(Cuda, LargeShapes, testing::Values(Backend::cuda));

}  // namespace
}  // namespace abba::checks
