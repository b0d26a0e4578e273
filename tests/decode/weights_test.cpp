#include "decode/memory/weights.hpp"

#include <gtest/gtest.h>

namespace abba::decode {
namespace {

class Banks : public testing::Test {
 protected:
  Banks() {
    const Layer& layer = model_.layers.front();
    store_.matrix("stacked", std::vector{&layer.z, &layer.a});
    store_.matrix("other", std::vector{&layer.out});
  }

  std::shared_ptr<const WeightStore::Layout> lease(const std::string& bank, Order order) {
    return store_.lease({{bank, order}}).begin()->second;
  }

  static std::vector<std::byte> bytes_of(const WeightStore::Layout& layout) {
    const Matrix& matrix = layout.matrices.front();
    return {matrix.data, matrix.data + data_bytes(matrix)};
  }

  std::unique_ptr<Device> device_ = open_device("cpu");
  Model model_ = load_model("bonsai-mini");
  WeightStore store_{*device_, model_};
};

TEST_F(Banks, AreMadeOnceWhileNothingElseIsNeeded) {
  const std::weak_ptr first = lease("stacked", Order::tiles);
  EXPECT_EQ(lease("stacked", Order::tiles), first.lock());
}

TEST_F(Banks, KeepASecondOrderOnlyWhileItIsLeased) {
  const auto tiles = lease("stacked", Order::tiles);
  const std::weak_ptr spare = lease("stacked", Order::canonical);
  const std::weak_ptr only = lease("other", Order::canonical);
  EXPECT_TRUE(spare.expired());
  const auto again = lease("stacked", Order::canonical);
  EXPECT_FALSE(only.expired());
  EXPECT_EQ(lease("stacked", Order::tiles), tiles);
}

TEST_F(Banks, SayWhenALeaseWouldAddAnOrder) {
  EXPECT_FALSE(store_.adds_order({"stacked", Order::tiles}));
  const auto tiles = lease("stacked", Order::tiles);
  EXPECT_FALSE(store_.adds_order({"stacked", Order::tiles}));
  lease("stacked", Order::canonical);
  EXPECT_FALSE(store_.adds_order({"stacked", Order::canonical}));
  store_.evict_spare_layouts();
  EXPECT_TRUE(store_.adds_order({"stacked", Order::canonical}));
}

TEST_F(Banks, HoldTheSameWeightsWhicheverOrderCameFirst) {
  WeightStore direct(*device_, model_);
  const Layer& layer = model_.layers.front();
  const WeightRef stacked = direct.matrix("stacked", std::vector{&layer.z, &layer.a});
  EXPECT_EQ(stacked.shape.rows, layer.z.matrix.rows + layer.a.matrix.rows);
  lease("stacked", Order::tiles);
  EXPECT_EQ(bytes_of(*lease("stacked", Order::canonical)),
            bytes_of(*direct.lease({{"stacked", Order::canonical}}).begin()->second));
}

}  // namespace
}  // namespace abba::decode
