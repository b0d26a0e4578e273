// A chain promises the bits of the same calls launched one by one, which the other checks prove.

#include "kernels/chain/chain.hpp"

#include <algorithm>
#include <cmath>

#include "variants/checks/checker.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {

#ifdef ABBA_HAS_CUDA
namespace {

struct LayerShape {
  int hidden;
  int ffn;
  bool branch_norms;
  Scalar residual;
};

// The end of one layer and the start of the next, with every activation in one buffer.
class Layer {
 public:
  Layer(Device& device, Encoding encoding, const LayerShape& shape)
      : device_(device), encoding_(encoding) {
    const Scalar type = scalar_of(encoding);
    const Output mixed = next(type);
    const Output branch = next(Scalar::f32);
    const Output normed = next(type);
    const Output residuals[] = {next(shape.residual), next(shape.residual)};
    auto* sums = sum_group_of(encoding) > 0 ? static_cast<float*>(next(Scalar::f32).data) : nullptr;
    inputs_ = {mixed, residuals[0]};

    const auto norm = [&](int side) {
      return Norm{.rows = 1,
                  .width = shape.hidden,
                  .x = branch,
                  .branch_weight = shape.branch_norms ? norm_weight() : nullptr,
                  .residual = residuals[side],
                  .sum = residuals[1 - side],
                  .sum_scale = 0.75F,
                  .weight = norm_weight(),
                  .y = normed,
                  .group_sums = sums};
    };
    links = {{{}, {matrix(shape.hidden, 768), {}, mixed, nullptr, branch, 1}},
             {norm(0),
              {matrix(shape.ffn, shape.hidden), matrix(shape.ffn, shape.hidden), normed, sums,
               mixed, 1, Epilogue::silu_gate}},
             {{}, {matrix(shape.hidden, shape.ffn), {}, mixed, nullptr, branch, 1}},
             {norm(1), {matrix(203, shape.hidden), {}, normed, sums, next(Scalar::bf16), 1}}};
  }

  // Every activation after `work`, and the poison between them.
  std::vector<std::byte> after(const std::function<void()>& work) {
    device_.clear(activations_.get(), kSlots * kSlotBytes, 0xFF);
    for (const Output& input : inputs_) fill(input.data, input.type, 1);
    device_.synchronize();
    work();
    return device_.download(activations_.get(), kSlots * kSlotBytes);
  }

  std::vector<Link> links;

 private:
  static constexpr int kWidest = kMaxChainedNorm;
  static constexpr int64_t kSlotBytes = int64_t{4} * kWidest + 256;
  static constexpr int kSlots = 7;

  Output next(Scalar type) { return {activations_.get() + slots_++ * kSlotBytes, type, kWidest}; }

  void fill(void* values, Scalar type, uint64_t seed) {
    const Encoding dense = type == Scalar::f32   ? Encoding::f32
                           : type == Scalar::f16 ? Encoding::f16
                                                 : Encoding::bf16;
    device_.fill({dense, kWidest, static_cast<std::byte*>(values), nullptr, nullptr, seed});
  }

  std::byte* allocate(int64_t bytes) { return memory_.emplace_back(device_.allocate(bytes)).get(); }

  const float* norm_weight() {
    std::byte* weight = allocate(kSlotBytes);
    fill(weight, Scalar::f32, memory_.size());
    return reinterpret_cast<const float*>(weight);
  }

  Matrix matrix(int rows, int cols) {
    Matrix canonical{encoding_, Order::canonical, rows, cols};
    canonical = placed_at(canonical, allocate(storage_bytes(canonical)));
    device_.fill(fill_of(canonical, memory_.size(), 1 / std::sqrt(static_cast<float>(cols))));
    return device_.relayout(canonical, Order::tiles,
                            allocate(storage_bytes({encoding_, Order::tiles, rows, cols})));
  }

  Device& device_;
  Encoding encoding_;
  Buffer activations_ = device_.allocate(kSlots * kSlotBytes);
  int slots_ = 0;
  std::vector<Output> inputs_;
  std::vector<Buffer> memory_;
};

Finding check_layer(Device& device, Layer& layer) {
  const std::vector<std::byte> expected = layer.after([&] {
    for (const Link& link : layer.links) {
      if (link.norm) cuda::norm_tree(*link.norm, device.queue(), 1024);
      cuda::tiled_direct(link.gemv, device.queue(), 2);
    }
  });
  const Buffer arrivals = device.upload(std::vector<uint64_t>{0});
  const Buffer workspace = device.upload(std::vector<std::byte>(kChainWorkspaceBytes));
  const Queue queue{device.queue().stream, true};
  // The polled ones use each side of the workspace after it has been cleared.
  for (const auto& [length, polled] : {std::pair<size_t, bool>{4, false},
                                       {3, false},
                                       {1, false},
                                       {4, true},
                                       {3, true},
                                       {2, true},
                                       {4, true}}) {
    const std::vector<std::byte> got = layer.after([&, length = length, polled = polled] {
      for (std::span<const Link> rest = layer.links; !rest.empty();) {
        const auto chain = rest.first(std::min(length, rest.size()));
        if (polled && cuda::can_poll(chain, device.capabilities())) {
          cuda::run_polled_chain(chain, device.capabilities(), workspace.get(), queue);
        } else {
          cuda::run_chain(chain, reinterpret_cast<uint64_t*>(arrivals.get()), queue);
        }
        rest = rest.subspan(chain.size());
      }
    });
    if (got == expected) continue;
    return broken(text(polled ? "in polled chains of " : "in chains of ", length, " links, byte ",
                       std::ranges::mismatch(got, expected).in1 - got.begin(),
                       " differs from that of separate launches"));
  }
  return {};
}

}  // namespace

void check_chains(Checker& checker, Encoding encoding) {
  if (checker.device().capabilities().backend != Backend::cuda ||
      describe(encoding).tile_bytes == 0)
    return;
  const auto whole = [&](int width) { return round_up(width, describe(encoding).tile_weights); };
  for (const LayerShape& shape : {LayerShape{whole(384), whole(2432), true, Scalar::f32},
                                  LayerShape{kMaxChainedNorm, whole(1152), false, Scalar::bf16},
                                  LayerShape{4352, whole(4992), true, Scalar::f32}}) {
    Layer layer(checker.device(), encoding, shape);
    if (!cuda::can_chain(layer.links, checker.device().capabilities())) continue;
    checker.record("chain", std::string(describe(encoding).name),
                   text("a layer ", shape.hidden, " wide"),
                   [&] { return check_layer(checker.device(), layer); });
  }
}

#else

void check_chains(Checker& /*checker*/, Encoding /*encoding*/) {}

#endif

}  // namespace abba::checks
