#include "decode/memory/weights.hpp"

#include <gtest/gtest.h>

namespace abba::decode {
namespace {

// The CPU, which says that it has `room` bytes free.
struct Crowded final : Device {
  std::string name() const override { return cpu->name(); }
  Capabilities capabilities() const override { return cpu->capabilities(); }
  Queue queue() const override { return {}; }
  int64_t free_bytes() const override { return room(); }
  int64_t cache_bytes() const override { return 0; }
  Buffer allocate(int64_t bytes) override { return cpu->allocate(bytes); }
  void copy(void* to, const void* from, int64_t bytes) override { cpu->copy(to, from, bytes); }
  void clear(void* to, int64_t bytes, uint8_t value) override { cpu->clear(to, bytes, value); }
  void fill(const Fill& fill) override { cpu->fill(fill); }
  Matrix relayout(const Matrix& from, Order to, std::byte* storage) override {
    return cpu->relayout(from, to, storage);
  }
  void stream_through(const std::byte*, int64_t) override {}
  void synchronize() override {}
  double time(const std::function<void()>& work) override { return cpu->time(work); }

  std::unique_ptr<Device> cpu = open_device("cpu");
  std::function<int64_t()> room = [this] { return cpu->free_bytes(); };
};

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

TEST_F(Banks, ChangeTheirOrderWithoutRoomForTwoUnlessTheFirstIsInUse) {
  Crowded device;
  WeightStore store(device, model_);
  const Layer& layer = model_.layers.front();
  store.matrix("stacked", std::vector{&layer.z, &layer.a});
  auto tiles = store.lease({{"stacked", Order::tiles}}).begin()->second;
  device.room = [&device, first = std::weak_ptr(tiles)] {
    return first.expired() ? device.cpu->free_bytes() : 0;
  };
  EXPECT_THROW(store.lease({{"stacked", Order::canonical}}), OutOfMemory);
  tiles.reset();
  EXPECT_EQ(bytes_of(*store.lease({{"stacked", Order::canonical}}).begin()->second),
            bytes_of(*lease("stacked", Order::canonical)));
}

}  // namespace
}  // namespace abba::decode
