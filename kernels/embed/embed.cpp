#include "kernels/embed/embed.hpp"

#include "kernels/common/require.hpp"

namespace abba {

void check(const Embed& embed) {
  check(embed.table);
  require(embed.table.order == Order::canonical || embed.table.order == Order::tiles, "table.order",
          "is neither canonical nor tiles");
  require(is_computable(embed.table.encoding), "table.encoding", "has no decoder");
  require(embed.ids != nullptr, "ids", "is null");
  check_rows(embed.y, embed.rows, embed.table.cols, "y");
}

}  // namespace abba
