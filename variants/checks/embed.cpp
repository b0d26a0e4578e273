#include "kernels/embed/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/problem.hpp"

namespace abba::checks {

void build(Problem& problem, Embed& embed) {
  problem.repeat(embed.rows, kRowPeriod);
  const int period = problem.matrix("table", embed.table, 1);
  Array& ids = problem.each("ids", embed.ids, Role::input, IdType::i32, 1);
  std::vector<int32_t> in_period;
  for (int row = 0; row < embed.rows; ++row) {
    auto id = static_cast<int32_t>(problem.next_bits() % embed.table.rows);
    if (row < 2) id = row == 0 ? embed.table.rows - 1 : 0;
    ids.set_id(row, id);
    in_period.push_back(id % period);
  }
  Embed one_period = embed;
  one_period.ids = in_period.data();
  expect_rows(problem.output("y", embed.y), reference::result_of(one_period), embed.table.cols,
              embed.y.stride);
}

Cases embed_cases() {
  Cases cases;
  for (const Encoding encoding : computable_encodings()) {
    const auto shape = [&](int rows, int width, float scale, Scalar type, int padding) {
      const int cols = round_up(
          width, std::max(describe(encoding).block_weights, describe(encoding).tile_weights));
      return Embed{.table = {encoding, Order::canonical, 50, cols, given<std::byte>()},
                   .ids = given<int32_t>(),
                   .rows = rows,
                   .scale = scale,
                   .y = given_rows(type, cols + padding)};
    };
    cases.push_back({"many rows", shape(300, 64, 1, Scalar::f32, 0)});
    cases.push_back({"scaled, with odd strides", shape(17, 203, 62, Scalar::bf16, 3)});
    cases.push_back({"wide", shape(3, 9216, 0.3F, Scalar::f16, 0)});
  }
  return cases;
}

}  // namespace abba::checks
