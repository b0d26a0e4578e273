#include "variants/user/arguments.hpp"

#include "kernels/common/random.hpp"

namespace abba::user {
namespace {

constexpr const char* kFloats = "const float*";
constexpr const char* kInts = "const int32_t*";

void list(Arguments& a, const Gemv& gemv) {
  a.constant("OUTPUTS", gemv.weights.rows, "rows of the weights, and values in a row of y");
  a.constant("COLS", gemv.weights.cols, "columns of the weights, and values in a row of x");
  a.constant("EPILOGUE", static_cast<int>(gemv.epilogue), "f: 0 none, 1 soft cap, 2 SiLU, 3 GELU");
  a.constant("HAS_UP", gemv.gated(), "y = f(W x) * (U x)");
  a.constant("HAS_GATE", gemv.gate != nullptr, "y = f(gate) * (W x); with neither, y = f(W x)");
  a.format("WeightFormat", gemv.weights.encoding);
  a.type("XType", gemv.x.type);
  a.type("YType", gemv.y.type);
  a.count("rows", gemv.rows, "of x and y");
  a.add("abba::Matrix", "weights", gemv.weights, "W: its bytes are at .data");
  a.add("abba::Matrix", "up", gemv.up, "U");
  a.add("const XType*", "x", gemv.x.data, "");
  a.stride("x_stride", gemv.x.stride);
  a.add(kFloats, "group_sums", gemv.group_sums, "[row][COLS / 64]: sums of x; may be null");
  a.add(kFloats, "gate", gemv.gate, "[row][OUTPUTS]");
  a.add("cap", gemv.cap, "the soft cap is cap * tanh(W x / cap)");
  a.add("YType*", "y", gemv.y.data, "output");
  a.stride("y_stride", gemv.y.stride);
}

void list(Arguments& a, const Norm& norm) {
  a.constant("WIDTH", norm.width, "values in a row");
  a.constant("HAS_RESIDUAL", norm.residual.data != nullptr, "without it, h = x");
  a.constant("HAS_BRANCH_NORM", norm.branch_weight != nullptr, "x is first replaced by N(x) w1");
  a.constant("HAS_GROUP_SUMS", norm.group_sums != nullptr, "");
  a.type("XType", norm.x.type);
  a.type("SumType", norm.sum.type);
  a.type("YType", norm.y.type);
  a.count("rows", norm.rows, "");
  a.add("const XType*", "x", norm.x.data, "");
  a.stride("x_stride", norm.x.stride);
  a.add("const SumType*", "residual", norm.residual.data, "r, which may be `sum` itself");
  a.stride("residual_stride", norm.residual.stride);
  a.add(kFloats, "branch_weight", norm.branch_weight, "w1");
  a.add(kFloats, "weight", norm.weight, "w");
  a.add("sum_scale", norm.sum_scale, "s");
  a.add("eps", norm.eps, "");
  a.add("SumType*", "sum", norm.sum.data, "output, with a residual: h");
  a.stride("sum_stride", norm.sum.stride);
  a.add("YType*", "y", norm.y.data, "output");
  a.stride("y_stride", norm.y.stride);
  a.add("float*", "group_sums", norm.group_sums, "output: the sum of each 64 values of y, packed");
}

void list(Arguments& a, const GatedNorm& norm) {
  a.constant("HEADS", norm.heads, "in a row");
  a.constant("HEAD_DIM", norm.head_dim, "");
  a.type("YType", norm.y.type);
  a.type("ZType", norm.z.type);
  a.type("OutType", norm.out.type);
  a.count("rows", norm.rows, "");
  a.add("const YType*", "y", norm.y.data, "");
  a.stride("y_stride", norm.y.stride);
  a.add("const ZType*", "z", norm.z.data, "");
  a.stride("z_stride", norm.z.stride);
  a.add(kFloats, "weight", norm.weight, "w: [HEAD_DIM]");
  a.add("eps", norm.eps, "");
  a.add("OutType*", "out", norm.out.data, "output");
  a.stride("out_stride", norm.out.stride);
}

void list(Arguments& a, const Embed& embed) {
  a.constant("WIDTH", embed.table.cols, "values in a row");
  a.format("WeightFormat", embed.table.encoding);
  a.type("YType", embed.y.type);
  a.count("rows", embed.rows, "");
  a.add("abba::Matrix", "table", embed.table, "a row for each token: its bytes are at .data");
  a.add(kInts, "ids", embed.ids, "each row's token");
  a.add("scale", embed.scale, "");
  a.add("YType*", "y", embed.y.data, "output");
  a.stride("y_stride", embed.y.stride);
}

// The decoder's ids are all of 32 bits, and its output's columns are neighbours.
void list(Arguments& a, const Translate& translate) {
  a.constant("PAGE_SIZE", translate.page_size, "ids in a page");
  a.count("rows", translate.rows, "");
  a.add("cols", static_cast<int>(translate.cols), "ids in a row, which grow with the context");
  a.add(kInts, "ids", translate.ids, "");
  a.stride("ids_stride", translate.ids_layout.row_stride);
  a.add("int64_t", "col_stride", translate.ids_layout.col_stride, "and from one id to the next");
  a.add(kInts, "v2p", translate.v2p, "each virtual page's physical one, or -1");
  a.add("int64_t", "v2p_size", translate.v2p_size, "");
  a.add("int32_t*", "out", translate.out, "output");
  a.stride("out_stride", translate.out_layout.row_stride);
}

static_assert(kMaxScratchRows == 256 && kMaxSplits == 64 && kMaxSampleParts == 128 &&
                  kLogitParts == 8,
              "the scratch arrays are described below");

void list_paging(Arguments& a, const Batch& batch, const Pool& pool, int layer, int heads,
                 const char* pool_type) {
  a.constant("HEADS", heads, "of the queries");
  a.constant("KV_HEADS", pool.kv_heads, "");
  a.constant("HEAD_DIM", pool.head_dim, "");
  a.count("rows", batch.rows(), "row r is token r % tokens of sequence r / tokens");
  a.add("tokens", batch.tokens, "of each sequence: 1, but in a prompt");
  a.add(kInts, "start", batch.start, "the position of each sequence's first row");
  a.add("limit", batch.limit, "no position reaches it");
  a.add(kInts, "pages", batch.pages, "[sequence][page_count]: the page of position / 16");
  a.add("page_count", batch.page_count, "");
  a.add(pool_type, "pool", pool.data == nullptr ? nullptr : pool.key(0, layer, 0, 0),
        "a page of this layer is [K, V][16 positions][KV_HEADS][HEAD_DIM]");
  a.add("int64_t", "page_stride", pool.page_elements(), "elements from one page to the next");
}

void list(Arguments& a, const PoolWrite& write) {
  list_paging(a, write.batch, write.pool, write.layer, write.heads, "bf16*");
  a.constant("ROTARY_DIMS", write.rotary_dims, "R");
  a.constant("HAS_BIAS", !write.bias.empty(), "each input first becomes bf16(x + bias)");
  a.constant("HAS_QK_NORM", !write.q_weight.empty(), "without it, n = x");
  a.constant("VALUES", static_cast<int>(write.values), "V is 0: v, 1: N(v), 2: N(k), with no v");
  a.add("const bf16*", "q", write.q.data, "");
  a.stride("q_stride", write.q.stride);
  a.add("q_head_stride", write.q_head_stride, "and from one head to the next");
  a.add("const bf16*", "k", write.k.data, "a row is [KV_HEADS][HEAD_DIM]");
  a.stride("k_stride", write.k.stride);
  a.add("const bf16*", "v", write.v.data, "likewise");
  a.stride("v_stride", write.v.stride);
  a.add(kFloats, "bias", write.bias.data(), "[head of q, k and any v][HEAD_DIM]");
  a.add(kFloats, "q_weight", write.q_weight.data(), "w of the queries: [HEAD_DIM]");
  a.add(kFloats, "k_weight", write.k_weight.data(), "w of the keys");
  a.add("eps", write.eps, "");
  a.add(kFloats, "cos", write.cos.data(), "[position][R / 2]");
  a.add(kFloats, "sin", write.sin.data(), "likewise");
  a.add("bf16*", "q_out", write.q_out, "output, as is the pool: [row][HEADS][HEAD_DIM]");
}

void list(Arguments& a, const Attention& attention) {
  list_paging(a, attention.batch, attention.pool, attention.layer, attention.heads, "const bf16*");
  a.constant("WINDOW", attention.window, "the most keys that a row sees, or 0 for all");
  a.constant("HAS_GATE", attention.gate.data != nullptr, "");
  a.type("GateType", attention.gate.type);
  a.type("OutType", attention.out.type);
  a.add("const bf16*", "q", attention.q, "[row][HEADS][HEAD_DIM]");
  a.add("scale", attention.scale, "");
  a.add("const GateType*", "gate", attention.gate.data, "");
  a.stride("gate_stride", attention.gate.stride);
  a.add("gate_head_stride", attention.gate_head_stride, "and from one head to the next");
  a.add("float*", "scratch", attention.scratch.data(),
        "min(rows, 256) * HEADS * 64 * (HEAD_DIM + 2)");
  a.add("OutType*", "out", attention.out.data, "output: a row is [HEADS][HEAD_DIM]");
  a.stride("out_stride", attention.out.stride);
}

void list(Arguments& a, const DeltaNet& net) {
  a.constant("KEY_HEADS", net.key_heads, "");
  a.constant("VALUE_HEADS", net.value_heads, "");
  a.constant("KEY_DIM", net.key_dim, "");
  a.constant("VALUE_DIM", net.value_dim, "");
  a.constant("TILED_HEADS", net.tiled_heads, "value head h has key head h % KEY_HEADS");
  a.constant("HAS_GATED_NORM", net.z.data != nullptr, "out = N(o) w silu(z), as in a fused plan");
  a.type("InType", net.qkv.type);
  a.type("OutType", net.out.type);
  a.count("sequences", net.sequences, "");
  a.add("tokens", net.tokens, "consecutive rows of each sequence: 1, but in a prompt");
  a.add("const InType*", "qkv", net.qkv.data, "a row is every head's q, then every k and v");
  a.stride("qkv_stride", net.qkv.stride);
  a.add("const InType*", "a", net.a.data, "a row is [VALUE_HEADS]");
  a.stride("a_stride", net.a.stride);
  a.add("const InType*", "b", net.b.data, "likewise");
  a.stride("b_stride", net.b.stride);
  a.add("const InType*", "z", net.z.data, "a row is [VALUE_HEADS][VALUE_DIM]");
  a.stride("z_stride", net.z.stride);
  a.add(kFloats, "convolution", net.convolution, "[column of qkv][4 taps, oldest first]");
  a.add(kFloats, "decay", net.decay, "[VALUE_HEADS]");
  a.add(kFloats, "dt_bias", net.dt_bias, "[VALUE_HEADS]");
  a.add(kFloats, "norm_weight", net.norm_weight, "w: [VALUE_DIM]");
  a.add("eps", net.eps, "");
  a.add("float*", "state", net.state, "updated: of each sequence and value head, S and 3 inputs");
  a.add("OutType*", "out", net.out.data, "output: a row is [VALUE_HEADS][VALUE_DIM]");
  a.stride("out_stride", net.out.stride);
}

void list(Arguments& a, const Sample& sample) {
  a.constant("VOCABULARY", sample.vocabulary, "");
  a.constant("SEEDED", sample.temperature > 0, "otherwise greedy");
  a.count("rows", sample.rows, "");
  a.add(kFloats, "logits", sample.logits, "[row][VOCABULARY]");
  a.add("temperature", sample.temperature, "");
  a.add("uint64_t", "seed", sample.seed, "");
  a.add("int32_t*", "positions", sample.positions, "updated: each row's grows by `advance`");
  a.add("advance", sample.advance, "");
  a.add("uint64_t*", "scratch", sample.scratch.data(), "rows * 128");
  a.add("int32_t*", "tokens", sample.tokens, "output");
}

void list(Arguments& a, const Route& route) {
  a.constant("EXPERTS", route.router.rows, "");
  a.constant("WIDTH", route.router.cols, "values in a row of x");
  a.constant("USED", route.used, "experts that a row chooses");
  a.constant("AMONG_CHOSEN", route.among_chosen, "the softmax leaves the other experts out");
  a.constant("HAS_SCALES", route.scales != nullptr, "");
  a.constant("HAS_SHARED", route.shared_gate != nullptr, "an expert that all rows use");
  a.type("RouterType", scalar_of(route.router.encoding));
  a.type("XType", route.x.type);
  a.count("rows", route.rows, "");
  a.add("const RouterType*", "router", route.router.data, "[EXPERTS][WIDTH]");
  a.add("const XType*", "x", route.x.data, "");
  a.stride("x_stride", route.x.stride);
  a.add(kFloats, "norm_weight", route.norm_weight, "w");
  a.add("eps", route.eps, "");
  a.add(kFloats, "scales", route.scales, "[EXPERTS]");
  a.add(kFloats, "shared_gate", route.shared_gate, "one more row of the router");
  a.add("float*", "scratch", route.scratch.data(), "rows * (EXPERTS + 2) * 8");
  a.add("int32_t*", "chosen", route.chosen, "output: [row][USED]");
  a.add("float*", "shares", route.shares, "output: [row][USED]");
  a.add("float*", "shared_share", route.shared_share, "output: [row], the sigmoid of its logit");
}

void list(Arguments& a, const ExpertGemv& gemv) {
  a.constant("EXPERTS", gemv.experts, "");
  a.constant("USED", gemv.used, "choices of a row; choice c belongs to row c / USED");
  a.constant("OUTPUTS", gemv.outputs(), "rows of one expert's weights");
  a.constant("COLS", gemv.weights.cols, "");
  a.constant("SUMMED", gemv.summed(), "x has a row for each choice; otherwise y has");
  a.constant("EPILOGUE", static_cast<int>(gemv.epilogue), "f: 0 none, 2 SiLU, 3 GELU");
  a.constant("HAS_UP", gemv.gated(), "y = f(W x) * (U x)");
  a.constant("HAS_GATE", gemv.gate != nullptr, "y = f(gate) * (W x)");
  a.constant("HAS_SHARED", gemv.shared.data != nullptr, "");
  a.format("WeightFormat", gemv.weights.encoding);
  a.type("XType", gemv.x.type);
  a.type("SharedType", gemv.shared.type);
  a.type("YType", gemv.y.type);
  a.count("rows", gemv.rows, "");
  a.add("abba::Matrix", "weights", gemv.weights, "W: the experts' matrices, each below the last");
  a.add("abba::Matrix", "up", gemv.up, "U, likewise");
  a.add(kInts, "chosen", gemv.chosen, "each choice's expert");
  a.add("const XType*", "x", gemv.x.data, "");
  a.stride("x_stride", gemv.x.stride);
  a.add(kFloats, "gate", gemv.gate, "[choice][OUTPUTS]");
  a.add(kFloats, "shares", gemv.shares, "of each choice");
  a.add("const SharedType*", "shared", gemv.shared.data, "the result of the shared expert");
  a.stride("shared_stride", gemv.shared.stride);
  a.add(kFloats, "shared_share", gemv.shared_share, "of each row");
  a.add("YType*", "y", gemv.y.data, "output");
  a.stride("y_stride", gemv.y.stride);
}

}  // namespace

Arguments::Arguments(const Call& call, std::vector<Field>* fields)
    : shape_(call.index()), fields_(fields) {
  std::visit([this](const auto& operation) { list(*this, operation); }, call);
}

void Arguments::constant(const char* name, int value, const char* meaning) {
  shape_ = random_bits(shape_, value);
  if (fields_ == nullptr) return;
  fields_->push_back({Field::Kind::constant, name, std::to_string(value), meaning});
}

void Arguments::type(const char* name, Scalar type) {
  shape_ = random_bits(shape_, static_cast<int>(type));
  if (fields_ == nullptr) return;
  fields_->push_back({Field::Kind::type, name, std::string(name_of(type))});
}

void Arguments::format(const char* name, Encoding encoding) {
  shape_ = random_bits(shape_, static_cast<int>(encoding));
  if (fields_ == nullptr) return;
  fields_->push_back({Field::Kind::format, name, std::string(describe(encoding).name)});
}

void Arguments::count(const char* name, int64_t rows, const char* meaning) {
  rows_ = static_cast<int>(rows);
  add(name, rows_, meaning);
}

std::vector<Field> fields_of(const Call& call) {
  std::vector<Field> fields;
  const Arguments listed(call, &fields);
  return fields;
}

}  // namespace abba::user
