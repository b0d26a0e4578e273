// llama-batched-bench --output-format jsonl: each row's two rates, named as in its table.

#include <fmt/format.h>

#include "results/exchange/harness_json.hpp"
#include "results/exchange/harnesses.hpp"

namespace abba::results {

void add_llama_batched_bench_figures(const Json& document, FigureSet& set) {
  const auto sequences = positive(field(document, "pl"));
  if (!sequences || !document.contains("speed_tg")) return;
  const double prompt = positive(field(document, "pp")).value_or(0);
  const double generated = positive(field(document, "tg")).value_or(0);
  Json settings = document;
  for (const char* key : {"t_pp", "speed_pp", "t_tg", "speed_tg", "t", "speed"}) {
    settings.erase(key);
  }
  const auto add = [&](const char* column, const char* key, double tokens) {
    if (tokens == 0) return;
    Figure figure{.name = fmt::format("pp{} tg{} b{} {}", prompt, generated, *sequences, column),
                  .parameters = settings};
    if (const auto rate = positive(field(document, key))) {
      figure.seconds = tokens / *rate;
      figure.metrics = {{"tokens", tokens}, {"tokens_per_second", *rate}};
    }
    set.figures.push_back(std::move(figure));
  };
  add("S_PP", "speed_pp", field(document, "is_pp_shared") == 1 ? prompt : prompt * *sequences);
  add("S_TG", "speed_tg", generated * *sequences);
}

}  // namespace abba::results
