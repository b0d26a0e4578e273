// A chain promises the bits of the same calls launched one by one, which the other checks prove.

#include "kernels/chain/chain.hpp"

#include <algorithm>
#include <array>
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
  int rows = 1;
};

// The end of one layer and the start of the next, with every activation in one buffer.
class Layer {
 public:
  Layer(Device& device, Encoding encoding, const LayerShape& shape)
      : device_(device), encoding_(encoding) {
    const Scalar type = scalar_of(encoding);
    const int rows = shape.rows;
    const Output mixed = next(type, kMixerWidth);
    const Output activated{mixed.data, type, shape.ffn};
    const Output branch = next(Scalar::f32, shape.hidden);
    const Output normed = next(type, shape.hidden);
    const Output residuals[] = {next(shape.residual, shape.hidden),
                                next(shape.residual, shape.hidden)};
    auto* sums = sum_group_of(encoding) == kAffineWeights
                     ? static_cast<float*>(next(Scalar::f32, 0).data)
                     : nullptr;
    const int last_rows = rows == 1 && shape.branch_norms ? 203 : 4242;
    inputs_ = {mixed, residuals[0]};

    const auto norm = [&](int side) {
      return Norm{.rows = rows,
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
    links = {
        {{}, {matrix(shape.hidden, kMixerWidth), {}, mixed, nullptr, branch, rows}},
        {norm(0),
         {matrix(shape.ffn, shape.hidden), matrix(shape.ffn, shape.hidden), normed, sums, activated,
          rows, Epilogue::silu_gate}},
        {{}, {matrix(shape.hidden, shape.ffn), {}, activated, nullptr, branch, rows}},
        {norm(1),
         {matrix(last_rows, shape.hidden), {}, normed, sums, next(Scalar::bf16, last_rows), rows}}};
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
  static constexpr int kMixerWidth = 768;
  static constexpr int kElements = 8 * kMaxChainedNorm;
  static constexpr int64_t kSlotBytes = int64_t{4} * kElements + 256;
  static constexpr int kSlots = 7;

  Output next(Scalar type, int width) {
    return {activations_.get() + slots_++ * kSlotBytes, type, width};
  }

  void fill(void* values, Scalar type, uint64_t seed) {
    const Encoding dense = type == Scalar::f32   ? Encoding::f32
                           : type == Scalar::f16 ? Encoding::f16
                                                 : Encoding::bf16;
    device_.fill({dense, kElements, static_cast<std::byte*>(values), nullptr, nullptr, seed});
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
    if (is_dense(encoding_)) return canonical;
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

class Chains {
 public:
  explicit Chains(Device& device) : device_(device) {}

  [[nodiscard]] bool can_run(std::span<const Link> links) const {
    return cuda::can_chain(links, able_) || cuda::polled_chain_for(links, able_) != nullptr;
  }

  // Links that are no chain, as those that start with a norm may not be, go one by one.
  void run(std::span<const Link> links, bool polled) const {
    const cuda::PolledChain run_polled = cuda::polled_chain_for(links, able_);
    const bool can_wait = cuda::can_chain(links, able_);
    if (run_polled != nullptr && (polled || !can_wait)) {
      run_polled(links, able_, workspace_.get(), queue_);
    } else if (can_wait) {
      cuda::run_chain(links, reinterpret_cast<uint64_t*>(arrivals_.get()), queue_);
    } else {
      run_apart(links);
    }
  }

  void run_norm(const Link& link) const {
    if (link.norm) cuda::norm_tree(*link.norm, device_.queue(), 1024);
  }

  void run_apart(std::span<const Link> links) const {
    for (const Link& link : links) {
      const Gemv& gemv = link.gemv;
      run_norm(link);
      is_dense(gemv.weights.encoding) ? cuda::dense_tensor(gemv, device_.queue(), 16)
                                      : cuda::tiled_direct(gemv, device_.queue(), 2);
    }
  }

 private:
  Device& device_;
  Capabilities able_ = device_.capabilities();
  Queue queue_{device_.queue().stream, true};
  Buffer arrivals_ = device_.upload(std::vector<uint64_t>{0});
  Buffer workspace_ = device_.upload(std::vector<std::byte>(kChainWorkspaceBytes));
};

Finding check_layer(const Chains& chains, Layer& layer) {
  const std::vector<std::byte> expected = layer.after([&] { chains.run_apart(layer.links); });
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
        chains.run(chain, polled);
        rest = rest.subspan(chain.size());
      }
    });
    if (got == expected) continue;
    return broken(text(polled ? "in polled chains of " : "in chains of ", length, " links, byte ",
                       std::ranges::mismatch(got, expected).in1 - got.begin(),
                       " differs from that of separate launches"));
  }
  // As where a norm is too wide for a chain, or is a user's.
  const std::span<const Link> links = layer.links;
  const std::vector<std::byte> got = layer.after([&] {
    chains.run_apart(links.first(1));
    chains.run_norm(links[1]);
    chains.run(std::array{Link{.gemv = links[1].gemv}, links[2], links[3]}, true);
  });
  return got == expected ? Finding{} : broken("a chain from its gated link on has other bits");
}

}  // namespace

void check_chains(Checker& checker, Encoding encoding) {
  const Descriptor& format = describe(encoding);
  const bool sixteen_bit = is_dense(encoding) && format.block_bytes == 2;
  if (checker.device().capabilities().backend != Backend::cuda ||
      (format.tile_bytes == 0 && !sixteen_bit)) {
    return;
  }
  const auto whole = [&](int width) {
    return sixteen_bit ? width - 8 : round_up(width, format.tile_weights);
  };
  const Chains chains(checker.device());
  for (const LayerShape& shape : {LayerShape{whole(384), whole(2432), true, Scalar::f32},
                                  {kMaxChainedNorm, whole(1152), false, Scalar::bf16},
                                  {4352, whole(4992), true, Scalar::f32},
                                  {1024, whole(17536), false, Scalar::f32},
                                  {whole(384), whole(13440), true, Scalar::bf16, 3},
                                  {kMaxChainedNorm, whole(1152), false, Scalar::f32, 8}}) {
    Layer layer(checker.device(), encoding, shape);
    if (!chains.can_run(layer.links)) continue;
    checker.record("chain", std::string(format.name),
                   text("a layer ", shape.hidden, " wide, of ", shape.rows, " rows"),
                   [&] { return check_layer(chains, layer); });
  }
}

#else

void check_chains(Checker& /*checker*/, Encoding /*encoding*/) {}

#endif

}  // namespace abba::checks
