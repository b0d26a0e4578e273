// hyperfine --export-json: each command's median time.

#include <fmt/format.h>

#include <algorithm>

#include "results/exchange/harness_json.hpp"
#include "results/exchange/harnesses.hpp"

namespace abba::results {

void add_hyperfine_figures(const Json& document, FigureSet& set) {
  for (const Json& result : field(document, "results")) {
    Figure figure{.name = text_or_empty(field(result, "command")),
                  .seconds = positive(field(result, "median")),
                  .samples = positives(field(result, "times"))};
    if (const Json& values = field(result, "parameters"); values.is_object()) {
      figure.parameters = values;
    }
    for (const char* key : {"mean", "user", "system"}) {
      if (const auto seconds = positive(field(result, key))) {
        figure.metrics[fmt::format("{}_seconds", key)] = *seconds;
      }
    }
    // Under --ignore-failure, a command that gives up at once would seem the fastest. A run that a
    // signal ended has the code null.
    const Json& codes = field(result, "exit_codes");
    const auto failed =
        std::count_if(codes.begin(), codes.end(), [](const Json& code) { return code != 0; });
    if (failed > 0) figure.failure = fmt::format("{} of its {} runs failed", failed, codes.size());
    set.figures.push_back(std::move(figure));
  }
}

}  // namespace abba::results
