#pragma once

// What llama-bench and Google Benchmark print. Refusals are std::invalid_argument.

#include "results/store/figure.hpp"

namespace abba::results {

// By the keys that their JSON always has.
bool is_of_llama_bench(std::string_view text);
bool is_of_google_benchmark(std::string_view text);

// Both refuse output that has no figure, or results that are not valid JSON.

// From -o json or jsonl. Tests are named as in its table, as in "tg128 @ d512", and then by the
// settings that tell tests of one name apart. Metrics are "tokens" and "tokens_per_second".
FigureSet llama_bench_figures(std::string_view output);

// The real time of an iteration: the median of the repetitions. Metrics are the counters.
// Benchmarks that share a name are numbered in the order in which they were registered.
FigureSet google_benchmark_figures(std::string_view output);

// Each row of its "benchmarks" as it is, aggregates included.
std::vector<Benchmark> benchmarks_in(const Json& rows);

// Makes names distinct: the second "gemv" becomes "gemv #2".
void number_namesakes(std::vector<Figure>& figures);

// The middle value, or the mean of the middle two. There must be one.
double median_of(std::vector<double> values);

}  // namespace abba::results
