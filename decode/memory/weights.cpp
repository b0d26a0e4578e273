#include "decode/memory/weights.hpp"

#include <algorithm>

namespace abba::decode {
namespace {

constexpr int64_t kAlignment = 256;

Matrix in_order(Matrix matrix, Order order) {
  matrix.order = order;
  return matrix;
}

std::byte* writable(const std::byte* storage) { return const_cast<std::byte*>(storage); }

}  // namespace

WeightRef WeightStore::matrix(const std::string& bank, std::span<const Weights* const> parts) {
  std::vector<Stack>& stacks = banks_[bank].stacks;
  auto found = std::ranges::find_if(
      stacks, [&](const Stack& stack) { return std::ranges::equal(stack.parts, parts); });
  if (found == stacks.end()) {
    Matrix shape{.encoding = parts.front()->matrix.encoding, .cols = parts.front()->matrix.cols};
    for (const Weights* part : parts) {
      shape.rows = narrow<int>(int64_t{shape.rows} + part->matrix.rows, bank);
    }
    found = stacks.insert(found, {{parts.begin(), parts.end()}, shape});
  }
  return {bank, static_cast<size_t>(found - stacks.begin()), found->shape};
}

std::span<const float> WeightStore::vector(const std::vector<float>& values) {
  if (values.empty()) return {};
  std::span<const float>& uploaded = vectors_[values.data()];
  if (uploaded.empty()) uploaded = arena_.upload(values);
  return uploaded;
}

WeightStore::Lease WeightStore::lease(const std::set<Key>& wanted) {
  Lease lease;
  for (const Key& key : wanted) {
    const auto& layouts = banks_.at(key.first).layouts;
    if (layouts.contains(key.second)) lease[key] = layouts.at(key.second);
  }
  // A bank is staged a matrix at a time. So the largest go first, while there is most room.
  std::vector<Key> keys(wanted.begin(), wanted.end());
  std::ranges::stable_sort(keys, std::greater(), [&](const Key& key) {
    int64_t largest = 0;
    for (const Stack& stack : banks_.at(key.first).stacks) {
      largest = std::max(largest, storage_bytes(stack.shape));
    }
    return largest;
  });
  for (const Key& key : keys) {
    if (lease.contains(key)) continue;
    evict_spare_layouts();
    lease[key] = build(key.first, key.second);
    banks_.at(key.first).layouts[key.second] = lease[key];
  }
  return lease;
}

bool WeightStore::adds_order(const Key& key) const {
  const auto& layouts = banks_.at(key.first).layouts;
  return !layouts.empty() && !layouts.contains(key.second);
}

// A bank keeps its last layout, from which the others can be made without reading the model again.
void WeightStore::evict_spare_layouts() {
  for (auto& [name, bank] : banks_) {
    auto& layouts = bank.layouts;
    for (auto layout = layouts.begin(); layout != layouts.end() && layouts.size() > 1;) {
      layout = layout->second.use_count() == 1 ? layouts.erase(layout) : std::next(layout);
    }
  }
}

Matrix WeightStore::load(const Stack& stack, std::byte* storage) {
  const Matrix whole = placed_at(stack.shape, storage);
  Matrix next = whole;
  for (const Weights* part : stack.parts) {
    const Matrix& source = part->matrix;
    next.rows = source.rows;
    if (source.data == nullptr) {
      device_.fill(fill_of(next, part->seed, part->deviation));
    } else {
      device_.copy(writable(next.data), source.data, data_bytes(next));
      device_.copy(writable(next.scales), source.scales, scale_bytes(next));
      device_.copy(writable(next.biases), source.biases, bias_bytes(next));
    }
    next.data += data_bytes(next);
    next.scales += scale_bytes(next);
    next.biases += bias_bytes(next);
  }
  return whole;
}

std::shared_ptr<const WeightStore::Layout> WeightStore::build(const std::string& name,
                                                              Order order) {
  Bank& bank = banks_.at(name);
  const auto padded = [&](const Stack& stack) {
    return round_up(storage_bytes(in_order(stack.shape, order)), kAlignment);
  };
  int64_t bytes = 0;
  int64_t largest = 0;
  for (const Stack& stack : bank.stacks) {
    bytes += padded(stack);
    largest = std::max(largest, padded(stack));
  }
  // One bank can be most of a model. Without room for two orders, it is read from the model again.
  if (bytes > device_.free_bytes()) {
    std::erase_if(bank.layouts, [](const auto& layout) { return layout.second.use_count() == 1; });
  }
  const Layout* resident = bank.layouts.empty() ? nullptr : bank.layouts.begin()->second.get();
  const int64_t staging_bytes = resident == nullptr && order != Order::canonical ? largest : 0;
  require_room(device_, bytes + staging_bytes, "the " + name + " weights");
  auto layout = std::make_shared<Layout>(Layout{device_.allocate(bytes), {}});
  const Buffer staging = device_.allocate(staging_bytes);

  std::byte* storage = layout->storage.get();
  for (size_t i = 0; i < bank.stacks.size(); ++i) {
    const Matrix source = resident != nullptr
                              ? resident->matrices[i]
                              : load(bank.stacks[i], staging_bytes > 0 ? staging.get() : storage);
    layout->matrices.push_back(device_.relayout(source, order, storage));
    storage += padded(bank.stacks[i]);
  }
  device_.synchronize();
  return layout;
}

int64_t weight_bytes(const Model& model) {
  int64_t bytes = 0;
  const auto add = [&](std::initializer_list<const Weights*> matrices) {
    for (const Weights* weights : matrices) {
      if (weights->present()) bytes = checked_sum(bytes, storage_bytes(weights->matrix), "weights");
    }
  };
  add({&model.embedding, &model.head});
  for (const Layer& layer : model.layers) {
    add({&layer.q, &layer.k, &layer.v, &layer.qkv, &layer.z, &layer.a, &layer.b, &layer.out,
         &layer.gate, &layer.up, &layer.down, &layer.experts.router});
    for (const auto* experts : {&layer.experts.gate, &layer.experts.up, &layer.experts.down}) {
      for (const Weights& expert : *experts) add({&expert});
    }
  }
  return bytes;
}

}  // namespace abba::decode
