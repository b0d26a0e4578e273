// Which links run as which chain. The host decides that from shapes and addresses, with no GPU.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "kernels/chain/chain.hpp"

#ifdef ABBA_HAS_CUDA

namespace abba {
namespace {

// The end of one of bonsai-27b's layers, and the start of the next.
class ChainOfALayer : public testing::Test {
 protected:
  static constexpr int kHidden = 5120;
  static constexpr int kFfn = 17408;

  Output buffer(size_t number, Scalar type) { return {&buffers_.at(number), type, kFfn}; }
  static Matrix ternary(int rows, int cols) { return {Encoding::pq2_0, Order::tiles, rows, cols}; }
  Norm norm(size_t side) {
    return {.rows = 1,
            .width = kHidden,
            .x = branch_,
            .residual = buffer(3 + side, Scalar::f32),
            .sum = buffer(4 - side, Scalar::f32),
            .weight = static_cast<float*>(buffer(5, Scalar::f32).data),
            .y = normed_};
  }

  struct alignas(16) Storage {
    std::array<float, kFfn> values;
  };
  std::vector<Storage> buffers_{7};
  const Output mixed_ = buffer(0, Scalar::f16);
  const Output branch_ = buffer(1, Scalar::f32);
  const Output normed_ = buffer(2, Scalar::f16);
  Capabilities device_{Backend::cuda, 90, 132, 227 << 10};
  std::vector<Link> links_{
      {{}, {ternary(kHidden, 6144), {}, mixed_, nullptr, branch_, 1}},
      {norm(0),
       {ternary(kFfn, kHidden), ternary(kFfn, kHidden), normed_, nullptr, mixed_, 1,
        Epilogue::silu_gate}},
      {{}, {ternary(kHidden, kFfn), {}, mixed_, nullptr, branch_, 1}},
      {norm(1), {ternary(16480, kHidden), {}, normed_, nullptr, buffer(6, Scalar::f32), 1}}};
};

TEST_F(ChainOfALayer, IsPolled) {
  EXPECT_TRUE(cuda::can_poll(links_, device_));
  EXPECT_TRUE(cuda::can_poll(std::span(links_).first(3), device_));
}

TEST_F(ChainOfALayer, KeepsItsBarriersWhereALinkReadsSomethingElse) {
  links_[2].gemv.x = buffer(5, Scalar::f16);
  EXPECT_TRUE(cuda::can_chain(links_, device_));
  EXPECT_FALSE(cuda::can_poll(links_, device_));
}

TEST_F(ChainOfALayer, KeepsItsBarriersWhereOutputsOverlapInPart) {
  links_[3].gemv.y = offset(branch_, 8);
  EXPECT_FALSE(cuda::can_poll(links_, device_));
}

TEST_F(ChainOfALayer, IsNotMadeOnADeviceThatOthersShare) {
  device_.shared_with_others = true;
  EXPECT_FALSE(cuda::can_chain(links_, device_));
  EXPECT_FALSE(cuda::can_poll(links_, device_));
  EXPECT_TRUE(cuda::can_chain(std::span(links_).subspan(1, 1), device_));
}

}  // namespace
}  // namespace abba

#endif
