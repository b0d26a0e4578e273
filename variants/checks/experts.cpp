#include <algorithm>
#include <numeric>
#include <set>

#include "kernels/experts/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/problem.hpp"

namespace abba::checks {
namespace {

struct ExpertSize {
  const char* note;
  int experts, used, outputs, k, rows;
  Epilogue epilogue;  // the summed form has none
  enum { spread, given_gate, summed, with_shared } form;
  int padding = 0;  // of the strides
};

// k is rounded up to the encoding's block. Tiles take experts of 16 rows, or a multiple.
constexpr auto kExpertSizes = std::to_array<ExpertSize>({
    {"one expert", 1, 1, 16, 32, 3, Epilogue::none, ExpertSize::spread},
    {"gate and up", 6, 2, 32, 2304, 8, Epilogue::silu_gate, ExpertSize::spread},
    {"several tiles an expert", 3, 2, 48, 512, 300, Epilogue::silu_gate, ExpertSize::spread},
    {"ragged", 5, 3, 19, 203, 17, Epilogue::gelu_gate, ExpertSize::spread, 3},
    {"a given gate", 4, 2, 16, 320, 17, Epilogue::gelu_gate, ExpertSize::given_gate, 1},
    {"eight of many", 40, 8, 32, 704, 8, Epilogue::none, ExpertSize::summed},
    {"a shared expert", 16, 16, 16, 128, 17, Epilogue::none, ExpertSize::with_shared, 3},
    {"a ragged sum", 3, 2, 21, 1100, 3, Epilogue::none, ExpertSize::with_shared},
});

ExpertGemv expert_gemv_of(const ExpertSize& size, Encoding encoding) {
  const int k = round_up(size.k, describe(encoding).block_weights);
  const bool summed = size.form == ExpertSize::summed || size.form == ExpertSize::with_shared;
  const Scalar type = scalar_of(encoding);
  ExpertGemv gemv{
      .weights = {encoding, Order::canonical, size.experts * size.outputs, k, given<std::byte>()},
      .experts = size.experts,
      .used = size.used,
      .rows = size.rows,
      .x = given_rows(type, k + size.padding),
      .y = given_rows(summed ? Scalar::f32 : type, size.outputs + size.padding),
      .epilogue = size.epilogue,
      .gate = size.form == ExpertSize::given_gate ? given<float>() : nullptr,
      .shares = summed ? given<float>() : nullptr};
  if (gemv.gated()) gemv.up = gemv.weights;
  if (size.form == ExpertSize::with_shared) {
    gemv.shared = gemv.y;
    gemv.shared_share = given<float>();
  }
  return gemv;
}

// Those of the distinct rows. A row's experts differ, and the first row has the last expert.
std::vector<int> choices_of(const ExpertGemv& gemv) {
  std::vector<int> experts(gemv.experts);
  std::iota(experts.rbegin(), experts.rend(), 0);
  std::vector<int> chosen(int64_t{std::min(gemv.rows, kRowPeriod)} * gemv.used);
  for (int choice = 0; choice < std::ssize(chosen); ++choice) {
    const int place = choice % gemv.used;
    const auto step = choice == 0 ? 0 : random_bits(gemv.experts, choice) % (gemv.experts - place);
    std::swap(experts[place], experts[place + step]);
    chosen[choice] = experts[place];
  }
  return chosen;
}

// Random rows of `outputs` values, `stride` apart, that repeat as the weights' rows do.
void fill_repeating(Problem& problem, Array& array, int64_t rows, int outputs, int64_t stride,
                    int period) {
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t seed = problem.next_bits();
    for (int i = 0; i < outputs; ++i)
      array.set(row * stride + i, 2 * random_unit(seed, i % period));
  }
}

}  // namespace

void build(Problem& problem, Route& route) {
  problem.repeat(route.rows, kRowPeriod);
  const int64_t experts = route.router.rows;
  const int64_t width = route.router.cols;
  const float deviation = 2 / std::sqrt(static_cast<float>(width));
  Array& router = problem.shared("router", route.router.data, Role::input,
                                 scalar_of(route.router.encoding), experts * width);
  problem.fill(router, 0, experts * width, deviation);
  // Every fifth expert ties with an earlier one.
  const int64_t row_bytes = router.bytes / experts;
  for (int64_t expert = 4; expert < experts; expert += 5) {
    std::copy_n(&router.pattern[expert / 2 * row_bytes], row_bytes,
                &router.pattern[expert * row_bytes]);
  }
  Array& x = problem.each("x", route.x.data, Role::input, route.x.type, route.x.stride);
  problem.fill_rows(x, width, route.x.stride);
  problem.weights("norm_weight", route.norm_weight, width, 0.25F, 1);
  problem.weights("scales", route.scales, experts, 0.25F, 1);
  problem.weights("shared_gate", route.shared_gate, width, deviation, 0);
  problem.scratch(route, Scalar::f32);

  Array& chosen = problem.each("chosen", route.chosen, Role::output, IdType::i32, route.used);
  Array& shares = problem.each("shares", route.shares, Role::output, Scalar::f32, route.used);
  Array* shared = route.shared_gate != nullptr ? &problem.each("shared_share", route.shared_share,
                                                               Role::output, Scalar::f32, 1)
                                               : nullptr;
  for (int row = 0; row < route.rows; ++row) {
    // A row that fp32 could route either way is drawn again, so that choices are checked exactly.
    // At last it is zeros, where all experts tie.
    constexpr int kDraws = 32;
    reference::Routed routed = reference::result_of(route, row);
    for (int draw = 1; !routed.certain; ++draw) {
      problem.fill(x, row * route.x.stride, width, draw < kDraws ? 1 : 0);
      routed = reference::result_of(route, row);
    }
    chosen.regions[row] = {{0, route.used, routed.chosen}};
    shares.regions[row] = {{0, route.used, routed.shares}};
    if (shared != nullptr) shared->regions[row] = {{0, 1, {routed.shared_share}}};
  }
}

void build(Problem& problem, ExpertGemv& gemv) {
  problem.repeat(gemv.rows, kRowPeriod);
  const int outputs = gemv.outputs();
  const float deviation = 2 / std::sqrt(static_cast<float>(gemv.weights.cols));
  const int period = problem.matrix("weights", gemv.weights, deviation);
  if (gemv.gated()) problem.matrix("up", gemv.up, deviation);
  Array& chosen = problem.each("chosen", gemv.chosen, Role::input, IdType::i32, gemv.used);
  for (int choice = 0; const int expert : choices_of(gemv)) chosen.set_id(choice++, expert);
  problem.input("x", gemv.x, gemv.weights.cols, gemv.summed() ? gemv.used : 1);
  const auto floats = [&](const char* name, const float*& field, int64_t count) -> Array& {
    return problem.each(name, field, Role::input, Scalar::f32, count);
  };
  if (gemv.gate != nullptr) {
    fill_repeating(problem, floats("gate", gemv.gate, int64_t{gemv.used} * outputs), gemv.choices(),
                   outputs, outputs, period);
  }
  if (gemv.summed()) {
    problem.fill(floats("shares", gemv.shares, gemv.used), 0, gemv.choices(), 0.2F, 0.5F);
  }
  if (Input& shared = gemv.shared; shared.data != nullptr) {
    fill_repeating(problem,
                   problem.each("shared", shared.data, Role::input, shared.type, shared.stride),
                   gemv.rows, outputs, shared.stride, period);
    problem.fill(floats("shared_share", gemv.shared_share, 1), 0, gemv.rows, 0.2F, 0.5F);
  }
  problem.scratch(gemv, Scalar::f32);
  expect_rows(problem.output("y", gemv.y, gemv.summed() ? 1 : gemv.used),
              reference::result_of(gemv, period), outputs, gemv.y.stride);
}

int experts_read(const ExpertGemv& shape) {
  const std::vector<int> chosen = choices_of(shape);
  return static_cast<int>(std::set(chosen.begin(), chosen.end()).size());
}

Cases route_cases() {
  const auto route_of = [](Encoding encoding, int experts, int width, int used, int rows,
                           Scalar x_type, int padding) {
    return Route{.router = {encoding, Order::canonical, experts, width, given<std::byte>()},
                 .x = given_rows(x_type, width + padding),
                 .norm_weight = given<float>(),
                 .rows = rows,
                 .used = used};
  };
  Route among_all = route_of(Encoding::f16, 37, 203, 3, 17, Scalar::bf16, 3);
  among_all.among_chosen = false;
  Route scaled = route_of(Encoding::bf16, 12, 2816, 4, 8, Scalar::f32, 0);
  scaled.scales = given<float>();
  Route shared = route_of(Encoding::bf16, 256, 64, 10, 8, Scalar::f32, 1);
  shared.shared_gate = given<float>();
  return {
      {"eight of 128", route_of(Encoding::f32, 128, 512, 8, 17, Scalar::f32, 0)},
      {"one expert", route_of(Encoding::f32, 1, 1, 1, 3, Scalar::f32, 0)},
      {"all are used", route_of(Encoding::f32, 5, 40, 5, 300, Scalar::f16, 0)},
      {"the most", route_of(Encoding::f16, kMaxExperts, 24, kMaxUsedExperts, 3, Scalar::f32, 0)},
      {"a softmax of all", among_all},
      {"scaled", scaled},
      {"a shared expert", shared}};
}

Cases expert_gemv_cases() {
  Cases cases;
  for (const Encoding encoding : computable_encodings()) {
    for (const ExpertSize& size : kExpertSizes) {
      cases.push_back({size.note, expert_gemv_of(size, encoding)});
    }
  }
  return cases;
}

}  // namespace abba::checks
