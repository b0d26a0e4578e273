#include "kernels/gemv/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/problem.hpp"

namespace abba::checks {
namespace {

struct Size {
  const char* note;
  int outputs, k, rows;
  Epilogue epilogue;
  bool wide_output;  // fp32, and not the type of x
  int padding = 0;   // of the strides; an odd one puts each row at another alignment
  bool given_gate = false;
};

// k is rounded up to the encoding's tile, or else its block.
constexpr auto kSizes = std::to_array<Size>({
    {"one block", 35, 64, 300, Epilogue::none, true},
    {"odd strides", 19, 1096, 17, Epilogue::silu_gate, false, 3},
    {"just past a window", 70, 2056, 8, Epilogue::none, false, 8},
    {"an odd k", 21, 203, 17, Epilogue::soft_cap, true},
    {"one weight", 1, 1, 3, Epilogue::none, true},
    {"many outputs", 275, 256, 300, Epilogue::gelu_gate, true},
    {"a given gate", 37, 320, 17, Epilogue::silu_gate, false, 1, true},
    {"the small staging", 33, kSmallStaging, 8, Epilogue::gelu_gate, false},
    {"just past a wide window", 5, 8768, 3, Epilogue::silu_gate, true},
    {"the full staging", 17, kFullStaging, 3, Epilogue::none, true},
    {"past the full staging", 3, kFullStaging + 64, 2, Epilogue::none, false},
    {"past two rounds of a ring", 3, 19520, 17, Epilogue::none, true},
});

Gemv gemv_of(const Size& size, Encoding encoding, Scalar x_type) {
  const Descriptor& format = describe(encoding);
  const int k = round_up(size.k, std::max(format.block_weights, format.tile_weights));
  Gemv gemv{.weights = {encoding, Order::canonical, size.outputs, k, given<std::byte>()},
            .x = given_rows(x_type, k + size.padding),
            .y = given_rows(size.wide_output ? Scalar::f32 : x_type, size.outputs + size.padding),
            .rows = size.rows,
            .epilogue = size.epilogue,
            .cap = size.epilogue == Epilogue::soft_cap ? 30.0F : 0.0F};
  if (size.given_gate) gemv.gate = given<float>();
  if (gemv.gated()) gemv.up = gemv.weights;
  return gemv;
}

// `number` counts the encodings of its kind.
void add_cases(Cases& cases, Encoding encoding, size_t number) {
  for (size_t i = 0; i < kSizes.size(); ++i) {
    Gemv gemv = gemv_of(kSizes[i], encoding, scalar_of(encoding));
    // Each size has group sums in every other encoding that takes them.
    const bool summed = sum_group_of(encoding) > 0 && i % 2 == number % 2;
    if (summed) gemv.group_sums = given<float>();
    cases.push_back({std::string(kSizes[i].note) + (summed ? ", with group sums" : ""), gemv});
  }
  if (const Descriptor& format = describe(encoding); format.tile_weights > format.block_weights) {
    Gemv gemv = gemv_of({"", 21, 1, 3, Epilogue::none, true, format.block_weights}, encoding,
                        scalar_of(encoding));
    gemv.weights.cols += format.block_weights;
    cases.push_back({"a k that is no whole number of tiles", gemv});
  }
  const Size mixed{"x of another type", 18, 523, 3, Epilogue::silu_gate, false};
  for (const Scalar type : {Scalar::f32, Scalar::f16, Scalar::bf16}) {
    if (is_dense(encoding) && type != scalar_of(encoding)) {
      cases.push_back({mixed.note, gemv_of(mixed, encoding, type)});
    }
  }
}

// A gate repeats as the weights' rows do. Returns one period of each row.
std::vector<float> add_gate(Problem& problem, Gemv& gemv, int period) {
  const int outputs = gemv.weights.rows;
  Array& gate = problem.each("gate", gemv.gate, Role::input, Scalar::f32, outputs);
  std::vector<float> periods(int64_t{gemv.rows} * period);
  for (float& value : periods) value = 2 * random_unit(problem.next_bits(), 0);
  for (int64_t i = 0; i < int64_t{gemv.rows} * outputs; ++i) {
    gate.set(i, periods[i / outputs * period + i % outputs % period]);
  }
  return periods;
}

void add_group_sums(Problem& problem, Gemv& gemv) {
  const int group = sum_group_of(gemv.weights.encoding);
  const int groups = gemv.weights.cols / group;
  Array& sums = problem.each("group_sums", gemv.group_sums, Role::input, Scalar::f32, groups);
  for (int64_t i = 0; i < int64_t{gemv.rows} * groups; ++i) {
    const Input x = offset(gemv.x, i / groups * gemv.x.stride + i % groups * group);
    sums.set(i, static_cast<float>(reference::sum(reference::load(x, group)).value));
  }
}

}  // namespace

void build(Problem& problem, Gemv& gemv) {
  problem.repeat(gemv.rows, kRowPeriod);
  // Sums large enough to bend the epilogue.
  const float reach = gemv.epilogue == Epilogue::soft_cap ? gemv.cap : 2;
  const float deviation = reach / std::sqrt(static_cast<float>(gemv.weights.cols));
  const int period = problem.matrix("weights", gemv.weights, deviation);
  if (gemv.gated()) problem.matrix("up", gemv.up, deviation);
  problem.input("x", gemv.x, gemv.weights.cols);
  if (gemv.group_sums != nullptr) add_group_sums(problem, gemv);

  problem.scratch(gemv, Scalar::f32);

  Gemv one_period = gemv;
  one_period.weights.rows = period;
  std::vector<float> gate;
  if (gemv.gate != nullptr) one_period.gate = (gate = add_gate(problem, gemv, period)).data();
  expect_rows(problem.output("y", gemv.y), reference::result_of(one_period), gemv.weights.rows,
              gemv.y.stride);
}

Cases gemv_cases(EncodingKind kind) {
  Cases cases;
  size_t number = 0;
  for (const Descriptor& format : descriptors()) {
    if (format.kind == kind) add_cases(cases, format.encoding, number++);
  }
  return cases;
}

}  // namespace abba::checks
