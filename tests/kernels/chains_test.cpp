// Which links run as which chain. The host decides that from shapes and addresses, with no GPU.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "kernels/chain/attention/attention.hpp"
#include "kernels/chain/chain.hpp"
#include "tests/kernels/devices.hpp"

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

  // With every activation packed, as the step has them.
  void set_rows(int rows) {
    for (auto& [norm, gemv] : links_) {
      gemv.rows = rows;
      gemv.x.stride = gemv.weights.cols;
      gemv.y.stride = gemv.weights.rows;
      if (!norm) continue;
      norm->rows = rows;
      norm->x.stride = norm->residual.stride = norm->sum.stride = norm->y.stride = kHidden;
    }
  }

  void make_dense() {
    for (Link& link : links_) {
      for (Matrix* matrix : {&link.gemv.weights, &link.gemv.up}) {
        if (matrix->rows > 0)
          *matrix = {Encoding::f16, Order::canonical, matrix->rows, matrix->cols};
      }
    }
  }

  struct alignas(16) Storage {
    std::array<float, size_t{9} * kFfn> values;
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

TEST_F(ChainOfALayer, TakesABatchOfUpToEight) {
  for (const int rows : {1, 2, 8, 9}) {
    set_rows(rows);
    EXPECT_EQ(cuda::can_chain_batch(links_, device_), rows == 2 || rows == 8) << rows;
    EXPECT_EQ(cuda::can_poll(links_, device_), rows == 1) << rows;
    EXPECT_FALSE(cuda::can_chain_dense(links_, device_)) << rows;
  }
}

TEST_F(ChainOfALayer, TakesNoBatchWithGapsBetweenItsRows) {
  set_rows(4);
  links_[3].gemv.y.stride += 8;
  EXPECT_FALSE(cuda::can_chain_batch(links_, device_));
  EXPECT_TRUE(cuda::can_chain_batch(std::span(links_).first(3), device_));
}

TEST_F(ChainOfALayer, TakesOneRowOfSixteenBitWeights) {
  make_dense();
  EXPECT_TRUE(cuda::can_chain_dense(links_, device_));
  EXPECT_FALSE(cuda::can_chain(links_, device_));
  set_rows(2);
  EXPECT_FALSE(cuda::can_chain_dense(links_, device_));
  EXPECT_FALSE(cuda::can_chain_batch(links_, device_));
}

TEST_F(ChainOfALayer, GetsThePolledKernelForItsRowsAndWeights) {
  EXPECT_EQ(cuda::polled_chain_for(links_, device_), &cuda::run_polled_chain);
  set_rows(8);
  EXPECT_EQ(cuda::polled_chain_for(links_, device_), &cuda::run_batch_chain);
  make_dense();
  EXPECT_EQ(cuda::polled_chain_for(links_, device_), nullptr);
  set_rows(1);
  EXPECT_EQ(cuda::polled_chain_for(links_, device_), &cuda::run_dense_chain);
}

TEST_F(ChainOfALayer, OfABatchOrOfDenseWeightsNeedsTheWholeOfAHopperCard) {
  Capabilities shared = device_;
  shared.shared_with_others = true;
  Capabilities older = device_;
  older.architecture = 80;
  for (const Capabilities& device : {shared, older}) {
    set_rows(8);
    EXPECT_FALSE(cuda::can_chain_batch(links_, device));
  }
  set_rows(1);
  make_dense();
  for (const Capabilities& device : {shared, older}) {
    EXPECT_FALSE(cuda::can_chain_dense(links_, device));
  }
}

// One of bonsai-27b's attention layers.
class ChainedAttention : public testing::Test {
 protected:
  [[nodiscard]] bool chains() const { return cuda::can_chain(write_, attention_, device_); }

  static constexpr int kStride = 14336;
  std::vector<uint16_t> memory_ = std::vector<uint16_t>(size_t{16} * kStride);
  const Batch batch_{.sequences = 1, .tokens = 1, .limit = 2048};
  const Pool pool_{.layers = 16, .kv_heads = 4, .head_dim = 256};
  const Input projections_{&memory_[size_t{8} * kStride], Scalar::bf16, kStride};
  Capabilities device_{Backend::cuda, 90, 132, 227 << 10};
  PoolWrite write_{.batch = batch_,
                   .pool = pool_,
                   .heads = 24,
                   .q = projections_,
                   .k = projections_,
                   .v = projections_,
                   .q_head_stride = 512,
                   .rotary_dims = 64,
                   .q_out = memory_.data()};
  Attention attention_{.batch = batch_, .pool = pool_, .heads = 24, .q = memory_.data()};
};

TEST_F(ChainedAttention, TakesRowsOfUpTo2048Keys) {
  EXPECT_TRUE(chains());
  write_.batch.limit = attention_.batch.limit = 2049;
  EXPECT_FALSE(chains());
  attention_.window = 1024;
  EXPECT_TRUE(chains());
}

TEST_F(ChainedAttention, TakesNoPrompt) {
  write_.batch.tokens = attention_.batch.tokens = 2;
  EXPECT_FALSE(chains());
}

TEST_F(ChainedAttention, TakesNoWriteToAnotherLayer) {
  write_.layer = 1;
  EXPECT_FALSE(chains());
}

TEST_F(ChainedAttention, TakesNoQueriesThatAreWrittenInPlace) {
  attention_.out = {memory_.data() + 8, Scalar::bf16, kStride};
  EXPECT_FALSE(chains());
  attention_.out = {};
  write_.q.data = memory_.data();
  EXPECT_FALSE(chains());
}

TEST_F(ChainedAttention, TakesNoMoreRowsThanItsMailboxesHold) {
  write_.batch.sequences = attention_.batch.sequences = 5;
  EXPECT_TRUE(chains());
  write_.batch.sequences = attention_.batch.sequences = 6;
  EXPECT_FALSE(chains());
}

TEST_F(ChainedAttention, IsNotMadeOnADeviceThatOthersShare) {
  device_.shared_with_others = true;
  EXPECT_FALSE(chains());
}

using CudaCard = test::DeviceTest;

TEST_F(CudaCard, HasChainsForOneOpenDeviceAtATime) {
  open(Backend::cuda);
  if (device_ == nullptr) return;
  const bool under_mps = device_->capabilities().shared_with_others;
  const auto second = open_device("cuda:0");
  EXPECT_TRUE(second->capabilities().shared_with_others);
  device_.reset();
  EXPECT_EQ(open_device("cuda:0")->capabilities().shared_with_others, under_mps);
}

}  // namespace
}  // namespace abba

#endif
