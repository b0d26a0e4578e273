#include "decode/model/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "decode/model/architecture.hpp"
#include "decode/model/config.hpp"
#include "decode/model/safetensors.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWholeFile = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";

std::set<std::string> weight_files(const fs::path& folder) {
  if (fs::exists(folder / kWholeFile)) return {kWholeFile};
  require(has_checkpoint(folder), "the folder",
          "has no model.safetensors or index of shards (for seeded weights, name its config.json)");
  const Settings shards =
      Settings::parse(MappedFile(folder / kShardIndex).text(), kShardIndex).section("weight_map");
  std::set<std::string> files;
  for (const std::string& tensor : shards.keys()) {
    const std::string file = shards.text(tensor);
    if (file.find('/') != std::string::npos) shards.reject(tensor, "is outside the folder");
    files.insert(file);
  }
  return files;
}

// Multimodal checkpoints keep the text model under a prefix, which differs between their writers.
std::string find_prefix(const TensorTable& tensors) {
  for (const std::string_view prefix :
       {"model.", "model.language_model.", "language_model.model.", "language_model.", ""}) {
    if (tensors.has(std::string(prefix) + "embed_tokens.weight")) return std::string(prefix);
  }
  refuse_tensor("model.embed_tokens.weight", "is missing");
}

// A matrix's name lacks its ".weight".
constexpr auto kUsualCheckpointNames = std::to_array<PartName>({
    {Part::mixer_norm, "input_layernorm.weight"},
    {Part::ffn_norm, "post_attention_layernorm.weight"},
    {Part::gate, "mlp.gate_proj"},
    {Part::up, "mlp.up_proj"},
    {Part::down, "mlp.down_proj"},
    {Part::q, "self_attn.q_proj"},
    {Part::k, "self_attn.k_proj"},
    {Part::v, "self_attn.v_proj"},
    {Part::q_norm, "self_attn.q_norm.weight"},
    {Part::k_norm, "self_attn.k_norm.weight"},
    {Part::q_bias, "self_attn.q_proj.bias"},
    {Part::k_bias, "self_attn.k_proj.bias"},
    {Part::v_bias, "self_attn.v_proj.bias"},
    {Part::fused_qkv, "self_attn.qkv_proj"},
    {Part::fused_gate_up, "mlp.gate_up_proj"},
    {Part::attention_out, "self_attn.o_proj"},
    {Part::router, "mlp.gate"},
    {Part::expert_gate, "mlp.experts.gate_proj"},
    {Part::expert_up, "mlp.experts.up_proj"},
    {Part::expert_gate_up, "mlp.experts.gate_up_proj"},
    {Part::expert_down, "mlp.experts.down_proj"},
});

class CheckpointSource final : public WeightSource {
 public:
  CheckpointSource(const Config& config, TensorTable tensors)
      : config_(config),
        tensors_(std::move(tensors)),
        prefix_(find_prefix(tensors_)),
        head_(prefix_ == "language_model.model." ? "language_model.lm_head" : "lm_head"),
        from_mlx_(converted_by_mlx()) {}

  [[nodiscard]] bool has_head() const override {
    return !config_.tied || tensors_.has(head_ + ".weight");
  }

  [[nodiscard]] bool has_fused(Part part, int layer) const override {
    return tensors_.has(name(part, layer) + (part == Part::expert_gate_up ? "" : ".weight"));
  }

  Weights matrix(Part part, int layer, int rows, int cols) override {
    return take_module(name(part, layer), rows, cols);
  }

  // Either one parameter, "experts.up_proj", or a module for each, "experts.7.up_proj".
  std::vector<Weights> experts(Part part, int layer, int count, int rows, int cols) override {
    const std::string all = name(part, layer);
    if (tensors_.has(all)) {
      if (tensors_.has(all + "_scale_inv")) {  // or a block would lie across two experts
        require_multiple(rows, describe(Encoding::fp8_e4m3).block_weights,
                         "the height of tensor " + quote(all));
      }
      tensors_.stack(all, count, all + ".weight");
      tensors_.stack(all + "_scale_inv", count, all + ".weight_scale_inv");
      return unstacked(take_module(all, count * rows, cols), count);
    }
    std::vector<Weights> each(count);
    for (int i = 0; i < count; ++i) {
      const std::string number = "." + std::to_string(i);
      each[i] = take_module(std::string(all).insert(all.rfind('.'), number), rows, cols);
    }
    return each;
  }

  std::vector<float> vector(Part part, int layer, int size) override {
    Shape shape = part == Part::shared_gate ? Shape{1, size} : Shape{size};
    if (part == Part::convolution) {
      shape = {size / kConvolutionTaps, 1, kConvolutionTaps};
      if (from_mlx_) std::swap(shape[1], shape[2]);
    }
    std::vector<float> values = tensors_.take_floats(name(part, layer), shape);
    if (part == Part::decay) {
      for (float& value : values) value = -std::exp(value);
    } else if (is_stored_less_one(part)) {
      for (float& value : values) value += 1;
    }
    return values;
  }

  // The memory of weights that are not in the files as they are.
  [[nodiscard]] const std::vector<std::shared_ptr<const void>>& planes() const { return planes_; }

  // What lies outside the text model (vision, audio, draft heads) plays no part in a decode.
  void add_unused(Unsupported& unsupported) const {
    const auto in_text_model = [&](const std::string& tensor) {
      return (tensor.starts_with(prefix_) || tensor.starts_with(head_)) &&
             !tensor.ends_with("rotary_emb.inv_freq");
    };
    tensors_.add_unreadable(in_text_model, unsupported);
    tensors_.add_leftovers(in_text_model, unsupported);
  }

 private:
  [[nodiscard]] std::string name(Part part, int layer) const {
    if (part == Part::head) return head_;
    if (part == Part::embedding) return prefix_ + "embed_tokens";
    if (part == Part::final_norm) return prefix_ + "norm.weight";
    return prefix_ + "layers." + std::to_string(layer) + "." +
           std::string(name_of(part, rules_.checkpoint_names, kUsualCheckpointNames));
  }

  // MLX's converter moves the convolution's axes when it adds the 1 to Qwen3.5's norms, whether it
  // quantizes or not. Its own loader goes by the same sign.
  [[nodiscard]] bool converted_by_mlx() const {
    const std::vector<Layer>& layers = config_.outline.layers;
    const auto first = std::ranges::find(layers, Mixer::delta_net, &Layer::mixer);
    if (first == layers.end()) return rules_.delta_net && is_affine(config_.encoding);
    const auto layer = static_cast<int>(first - layers.begin());
    const Shape& shape = tensors_.at(name(Part::convolution, layer)).shape;
    return !shape.empty() && shape.back() == 1;
  }

  [[nodiscard]] bool is_stored_less_one(Part part) const {
    if (!rules_.norms_less_one || from_mlx_) return false;
    return part == Part::mixer_norm || part == Part::ffn_norm || part == Part::final_norm ||
           part == Part::q_norm || part == Part::k_norm || part == Part::mixer_post_norm ||
           part == Part::ffn_post_norm;
  }

  Weights take_module(const std::string& module, int rows, int cols) {
    if (tensors_.has(module + ".scales")) return take_affine(module, rows, cols);
    if (tensors_.has(module + ".weight_scale_inv")) return take_fp8(module, rows, cols);
    return tensors_.take_matrix(module + ".weight", rows, cols);
  }

  Weights take_affine(const std::string& module, int rows, int cols) {
    require_multiple(cols, kAffineWeights, "the width of tensor " + quote(module));
    const Tensor& codes = tensors_.take(module + ".weight", {rows, cols / 8});
    const Tensor& scales = tensors_.take(module + ".scales", {rows, cols / kAffineWeights});
    const Tensor& biases = tensors_.take(module + ".biases", scales.shape);
    const bool f16 = scales.encoding == Encoding::f16;
    if (codes.type != "U32" || biases.type != scales.type ||
        !(f16 || scales.encoding == Encoding::bf16)) {
      refuse_tensor(module, "has codes, scales and biases of types " + quote(codes.type) + ", " +
                                quote(scales.type) + " and " + quote(biases.type) +
                                "; abba supports U32 with F16 or BF16");
    }
    return {.matrix = {.encoding = f16 ? Encoding::affine4_f16 : Encoding::affine4_bf16,
                       .rows = rows,
                       .cols = cols,
                       .data = codes.bytes.data(),
                       .scales = scales.bytes.data(),
                       .biases = biases.bytes.data()}};
  }

  // The file has a scale for each square block. Kernels take one for each row of it.
  Weights take_fp8(const std::string& module, int rows, int cols) {
    const int block = describe(Encoding::fp8_e4m3).block_weights;
    require_multiple(cols, block, "the width of tensor " + quote(module));
    const Tensor& codes = tensors_.take(module + ".weight", {rows, cols});
    if (codes.type != "F8_E4M3") {
      refuse_tensor(module,
                    "has block scales, but its type is " + quote(codes.type) + ", not F8_E4M3");
    }
    const int64_t across = cols / block;
    const std::vector<float> scales =
        tensors_.take_floats(module + ".weight_scale_inv", {ceil_div(rows, block), across});
    const auto plane = std::make_shared<std::vector<float>>(rows * across);
    for (int row = 0; row < rows; ++row) {
      std::copy_n(&scales[row / block * across], across, &(*plane)[row * across]);
    }
    planes_.push_back(plane);
    return {.matrix = {.encoding = Encoding::fp8_e4m3,
                       .rows = rows,
                       .cols = cols,
                       .data = codes.bytes.data(),
                       .scales = reinterpret_cast<const std::byte*>(plane->data())}};
  }

  const Config& config_;
  const ArchitectureRules& rules_ = rules_of(config_.outline.architecture);
  TensorTable tensors_;
  std::string prefix_;
  std::string head_;
  bool from_mlx_;
  std::vector<std::shared_ptr<const void>> planes_;
};

}  // namespace

bool has_checkpoint(const fs::path& folder) {
  return fs::exists(folder / kWholeFile) || fs::exists(folder / kShardIndex);
}

Model load_checkpoint(const fs::path& folder) {
  Config config = read_config(folder / "config.json");
  TensorTable tensors;
  for (const std::string& name : weight_files(folder)) {
    const auto file = std::make_shared<const MappedFile>(folder / name);
    read_safetensors(*file, quote(name), tensors);
    config.outline.mappings.push_back(file);
  }
  CheckpointSource source(config, std::move(tensors));
  Model model = assemble(config.outline, source);
  model.mappings.insert(model.mappings.end(), source.planes().begin(), source.planes().end());
  Unsupported unsupported;
  unsupported.refuse_after([&] { source.add_unused(unsupported); });
  return model;
}

}  // namespace abba::decode
