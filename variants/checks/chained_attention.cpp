// The chained attention promises the bits of a pool write and an attention launched one by one.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/chain/attention/attention.hpp"
#include "variants/checks/checker.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {

#ifdef ABBA_HAS_CUDA
namespace {

struct MixerOptions {
  bool normed = true;
  bool biased = false;
  bool gated = false;
};

struct MixerShape {
  std::vector<int32_t> positions;  // of each sequence
  struct {
    int queries, keys, dim, rotary_dims;
  } heads;
  ValueMode values = ValueMode::raw;
  int window = 0;
  MixerOptions is = {};
};

// Both calls, on seeded values, with everything that they write in one buffer.
class Mixer {
 public:
  Mixer(Device& device, const MixerShape& shape) : device_(device) {
    const int rows = static_cast<int>(shape.positions.size());
    const int limit = std::ranges::max(shape.positions) + 1;
    const int page_count = ceil_div(limit, kPageSlots);
    std::vector<int32_t> pages(int64_t{rows} * page_count);
    std::iota(pages.rbegin(), pages.rend(), 0);
    const Batch batch{rows,      1, keep("start", shape.positions), limit, keep("pages", pages),
                      page_count};

    const int dim = shape.heads.dim;
    const int width = shape.heads.queries * dim;
    Pool pool{.layers = 2, .kv_heads = shape.heads.keys, .head_dim = dim};
    pool.elements = std::ssize(pages) * pool.page_elements();
    elements_ = pool.elements + int64_t{2} * rows * width;
    pool.data = written_ = seeded<uint16_t>(elements_).data();
    uint16_t* queries = written_ + pool.elements;

    const int q_head_stride = shape.is.gated ? 2 * dim : dim;
    const int stride = shape.heads.queries * q_head_stride + 2 * pool.slot_elements();
    const Input q{seeded<uint16_t>(int64_t{rows} * stride).data(), Scalar::bf16, stride};
    const Input k = offset(q, int64_t{shape.heads.queries} * q_head_stride);
    const bool has_v = shape.values != ValueMode::from_keys;
    const int64_t angles = int64_t{limit} * shape.heads.rotary_dims / 2;
    write = {.batch = batch,
             .pool = pool,
             .layer = 1,
             .heads = shape.heads.queries,
             .q = q,
             .k = k,
             .v = has_v ? offset(k, pool.slot_elements()) : Input{},
             .q_head_stride = q_head_stride,
             .values = shape.values,
             .q_weight = seeded<float>(shape.is.normed ? dim : 0),
             .k_weight = seeded<float>(shape.is.normed ? dim : 0),
             .rotary_dims = shape.heads.rotary_dims,
             .cos = seeded<float>(angles),
             .sin = seeded<float>(angles),
             .q_out = queries,
             .bias = seeded<float>(shape.is.biased ? width + (has_v ? 2 : 1) * pool.slot_elements()
                                                   : 0)};
    attention = {.batch = batch,
                 .pool = pool,
                 .layer = 1,
                 .heads = shape.heads.queries,
                 .window = shape.window,
                 .scale = 1 / std::sqrt(static_cast<float>(dim)),
                 .q = queries,
                 .gate = shape.is.gated ? offset(q, dim) : Input{},
                 .gate_head_stride = q_head_stride,
                 .out = {queries + int64_t{rows} * width, Scalar::bf16, width}};
    attention.scratch = seeded<float>(scratch_elements(attention));
  }

  // The pool, the queries and the output after `work`.
  std::vector<uint16_t> after(const std::function<void()>& work) {
    device_.fill({Encoding::bf16, elements_, reinterpret_cast<std::byte*>(written_)});
    device_.synchronize();
    work();
    return device_.download(written_, elements_);
  }

  PoolWrite write;
  Attention attention;
  NamedBytes guessed;  // the positions and the pages

 private:
  const int32_t* keep(const char* name, const std::vector<int32_t>& values) {
    std::byte* data = memory_.emplace_back(device_.upload(values)).get();
    guessed.emplace_back(name, std::span(data, std::span(values).size_bytes()));
    return reinterpret_cast<const int32_t*>(data);
  }

  template <class T>
  std::span<T> seeded(int64_t count) {
    if (count == 0) return {};
    std::byte* data = memory_.emplace_back(device_.allocate(count * int64_t{sizeof(T)})).get();
    const Encoding encoding = sizeof(T) == 2 ? Encoding::bf16 : Encoding::f32;
    device_.fill({encoding, count, data, nullptr, nullptr, memory_.size()});
    return {reinterpret_cast<T*>(data), static_cast<size_t>(count)};
  }

  Device& device_;
  std::vector<Buffer> memory_;
  uint16_t* written_ = nullptr;
  int64_t elements_ = 0;
};

Finding check_mixer(Device& device, Mixer& mixer, std::byte* workspace, const NamedBytes& late) {
  const std::vector<uint16_t> expected = mixer.after([&] {
    cuda::pool_write_fused(mixer.write, device.queue());
    cuda::attention_tensor(mixer.attention, device.queue(), kMaxSplits);
  });
  const std::vector<uint16_t> got = mixer.after([&] {
    run_before_inputs(device, late, [&](Queue queue) {
      cuda::run_chained_attention(mixer.write, mixer.attention, device.capabilities(), workspace,
                                  queue);
    });
  });
  if (got != expected) {
    return broken(text("element ", std::ranges::mismatch(got, expected).in1 - got.begin(),
                       " differs from that of separate launches"));
  }
  const std::vector<std::byte> left = device.download(workspace, kAttentionWorkspaceBytes);
  if (left != std::vector<std::byte>(left.size())) return broken("it leaves a mailbox full");
  return {};
}

}  // namespace

void check_chained_attention(Checker& checker) {
  using enum ValueMode;
  Device& device = checker.device();
  if (device.capabilities().backend != Backend::cuda) return;
  const Buffer workspace = device.upload(std::vector<std::byte>(kAttentionWorkspaceBytes));
  // The last has more slices than there are warps to merge them.
  const std::vector<MixerShape> shapes = {
      {{0, 15, 16, 31, 32, 95}, {6, 2, 64, 64}, raw, 0, {.normed = false, .biased = true}},
      {{1100, 47}, {7, 1, 128, 96}, raw, 0, {.biased = true}},
      {{540}, {12, 2, 256, 64}, raw, 0, {.gated = true}},
      {{2600, 7, 40}, {4, 2, 256, 256}, normalized, 50},
      {{70, 3}, {11, 1, 512, 512}, from_keys, 0, {.biased = true}},
      {{2047, 1024, 5}, {2, 2, 64, 0}},
      {{2500}, {1, 1, 256, 128}, raw, 1200},
      {{3, 40, 64, 100, 9, 31, 77, 50}, {40, 8, 256, 64}}};
  for (const MixerShape& shape : shapes) {
    Mixer mixer(device, shape);
    if (!cuda::can_chain(mixer.write, mixer.attention, device.capabilities())) continue;
    const auto check = [&](const std::string& how, const NamedBytes& late) {
      checker.record("chain", "attention",
                     text(shape.heads.queries, " heads of ", shape.heads.dim, " at ",
                          shape.positions.front(), how),
                     [&] { return check_mixer(device, mixer, workspace.get(), late); });
    };
    check("", {});
    for (const auto& input : mixer.guessed)
      check(text(", with '", input.first, "' written late"), {input});
  }
}

#else

void check_chained_attention(Checker& /*checker*/) {}

#endif

}  // namespace abba::checks
