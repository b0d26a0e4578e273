#pragma once

// The benchmark harnesses whose JSON is read, from a command or as an import (docs/harnesses.md).
// Refusals are std::invalid_argument.

#include "results/store/imports.hpp"

namespace abba::results {

// By the keys that its JSON always has.
std::optional<Import::Format> harness_that_wrote(std::string_view text);

// Refuses output that has no figure, or results that are not valid JSON.
FigureSet harness_figures(Import::Format harness, std::string_view output);

// A figure that its harness states as work a second.
struct Rate {
  std::string metric, unit;
  double work = 1;  // Done in the figure's `seconds`.
};
std::optional<Rate> rate_of(const Figure& figure);

// Each adds the figures of one JSON document, if it is of that harness. They have a file each.
void add_hyperfine_figures(const Json& document, FigureSet& set);
void add_llama_batched_bench_figures(const Json& document, FigureSet& set);
void add_nvbench_figures(const Json& document, FigureSet& set);
void add_pytest_benchmark_figures(const Json& document, FigureSet& set);
void add_vllm_figures(const Json& document, FigureSet& set);

}  // namespace abba::results
