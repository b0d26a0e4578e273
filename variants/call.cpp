#include "variants/call.hpp"

namespace abba {
namespace {

std::string dims(std::initializer_list<int> sizes) {
  std::string text;
  for (const int size : sizes) text.append(text.empty() ? "" : "x").append(std::to_string(size));
  return text;
}

std::string list(std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names) {
    if (!name.empty()) text.append(text.empty() ? "" : ",").append(name);
  }
  return text;
}

// A word that follows the dims where a call has that feature.
std::string with(bool present, const std::string& word) { return present ? "," + word : ""; }

std::string_view type_if_given(Input view) {
  return view.data != nullptr ? name_of(view.type) : "";
}

Signature sign(const Gemv& gemv) {
  const Encoding encoding = gemv.weights.encoding;
  return {gemv_operation_of(describe(encoding).kind),
          dims({gemv.weights.rows, gemv.weights.cols}) +
              with(gemv.epilogue == Epilogue::soft_cap, "soft_cap") +
              with(gemv.epilogue == Epilogue::silu_gate, "silu_gate") +
              with(gemv.epilogue == Epilogue::gelu_gate, "gelu_gate") +
              with(gemv.gate != nullptr, "given_gate") +
              with(gemv.group_sums != nullptr, "group_sums"),
          list({describe(encoding).name, name_of(gemv.x.type), name_of(gemv.y.type)})};
}

Signature sign(const Norm& norm) {
  return {norm.residual.data == nullptr  ? "rms"
          : norm.sum.type == Scalar::f32 ? "add_rms"
                                         : "add_rms_h",
          dims({norm.width}) + with(norm.branch_weight != nullptr, "branch_norm") +
              with(norm.group_sums != nullptr, "group_sums"),
          list({name_of(norm.x.type), type_if_given(norm.sum), name_of(norm.y.type)})};
}

Signature sign(const GatedNorm& norm) {
  return {"gated_rms", dims({norm.heads, norm.head_dim}),
          list({name_of(norm.y.type), name_of(norm.z.type), name_of(norm.out.type)})};
}

Signature sign(const Embed& embed) {
  return {"embed_rows", dims({embed.table.rows, embed.table.cols}),
          list({describe(embed.table.encoding).name, name_of(embed.y.type)})};
}

Signature sign(const Translate& translate) {
  const auto type = [](IdLayout layout) { return layout.type == IdType::i32 ? "i32" : "i64"; };
  return {"translate", dims({translate.page_size}),
          list({type(translate.ids_layout), type(translate.out_layout)})};
}

Signature sign(const PoolWrite& write) {
  return {"pool_write",
          dims({write.heads, write.pool.kv_heads, write.pool.head_dim, write.rotary_dims}) +
              with(!write.bias.empty(), "bias") + with(!write.q_weight.empty(), "qk_norm") +
              with(write.values == ValueMode::normalized, "value_norm") +
              with(write.values == ValueMode::from_keys, "keys_as_values"),
          "bf16"};
}

Signature sign(const Attention& attention) {
  return {"attention",
          dims({attention.heads, attention.pool.kv_heads, attention.pool.head_dim}) +
              with(attention.window > 0, "window_" + std::to_string(attention.window)) +
              with(attention.gate.data != nullptr, "gated"),
          list({"bf16", name_of(attention.out.type)})};
}

Signature sign(const DeltaNet& net) {
  return {"delta_net",
          dims({net.key_heads, net.value_heads, net.key_dim, net.value_dim}) +
              with(net.z.data != nullptr, "gated_norm"),
          list({name_of(net.qkv.type), name_of(net.out.type)})};
}

Signature sign(const Sample& sample) {
  return {"sample", dims({sample.vocabulary}) + with(sample.temperature > 0, "seeded"), "f32"};
}

Signature sign(const Route& route) {
  return {"route",
          dims({route.router.rows, route.router.cols}) + ",top_" + std::to_string(route.used) +
              with(!route.among_chosen, "softmax_of_all") +
              with(route.scales != nullptr, "scaled") +
              with(route.shared_gate != nullptr, "shared_gate"),
          list({describe(route.router.encoding).name, name_of(route.x.type)})};
}

Signature sign(const ExpertGemv& gemv) {
  return {"expert_gemv",
          dims({gemv.experts, gemv.experts > 0 ? gemv.outputs() : 0, gemv.weights.cols}) + ",top_" +
              std::to_string(gemv.used) + with(gemv.epilogue == Epilogue::silu_gate, "silu_gate") +
              with(gemv.epilogue == Epilogue::gelu_gate, "gelu_gate") +
              with(gemv.gate != nullptr, "given_gate") + with(gemv.summed(), "summed") +
              with(gemv.shared.data != nullptr, "shared"),
          list({describe(gemv.weights.encoding).name, name_of(gemv.x.type), name_of(gemv.y.type)})};
}

}  // namespace

const char* gemv_operation_of(EncodingKind kind) {
  switch (kind) {
    case EncodingKind::dense: return "dense_gemv";
    case EncodingKind::affine: return "affine_gemv";
    case EncodingKind::ternary: return "ternary_gemv";
    case EncodingKind::block: return "block_gemv";
    case EncodingKind::opaque: break;
  }
  return "opaque_gemv";  // which has no variant
}

Signature signature_of(const Call& call) {
  return std::visit([](const auto& arguments) { return sign(arguments); }, call);
}

}  // namespace abba
