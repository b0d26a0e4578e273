#pragma once

// A model's weights on a device. Matrices are grouped in banks, one for each site that reads them.
// A bank is made in the order that a plan needs, and has a second order only while plans need both.

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "decode/memory/arena.hpp"
#include "decode/model/model.hpp"

namespace abba::decode {

// One matrix of a bank.
struct WeightRef {
  std::string bank;
  size_t index = 0;
  Matrix shape;  // without pointers
};

class WeightStore {
 public:
  // A bank in one order. Its memory is safe from eviction while anyone holds it.
  struct Layout {
    Buffer storage;
    std::vector<Matrix> matrices;
  };
  using Key = std::pair<std::string, Order>;
  using Lease = std::map<Key, std::shared_ptr<const Layout>>;

  // Nothing is loaded until it is leased.
  WeightStore(Device& device, const Model& model)
      : device_(device), model_(model), arena_(device) {}

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Model& model() const { return model_; }

  // The matrix whose rows are those of `parts`, which share an encoding and a width. Every matrix
  // of a bank is named before the bank's first lease.
  WeightRef matrix(const std::string& bank, std::span<const Weights* const> parts);

  // One of the model's small vectors, on the device; empty if it is.
  std::span<const float> vector(const std::vector<float>& values);

  Lease lease(const std::set<Key>& wanted);

  // Whether a lease of `key` would add an order to a bank that has one.
  [[nodiscard]] bool adds_order(const Key& key) const;
  void evict_spare_layouts();

 private:
  struct Stack {
    std::vector<const Weights*> parts;
    Matrix shape;
  };
  struct Bank {
    std::vector<Stack> stacks;
    std::map<Order, std::shared_ptr<const Layout>> layouts;
  };

  Matrix load(const Stack& stack, std::byte* storage);
  std::shared_ptr<const Layout> build(const std::string& name, Order order);

  Device& device_;
  const Model& model_;
  Arena arena_;
  std::map<std::string, Bank> banks_;
  std::map<const float*, std::span<const float>> vectors_;
};

// One copy of every matrix.
int64_t weight_bytes(const Model& model);

}  // namespace abba::decode
