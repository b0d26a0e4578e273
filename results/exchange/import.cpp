#include "results/exchange/import.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <numeric>

#include "results/exchange/benchmark_output.hpp"
#include "results/exchange/recording.hpp"
#include "results/exchange/recording_text.hpp"

namespace abba::results {
namespace {

using Format = Import::Format;

Import from_recording(Recording recording) {
  Import import{.format = recording.is_t4 ? Format::kT4 : Format::kKernelTuner,
                .checksum = recording.checksum,
                .interrupted = recording.interrupted,
                .parameters = recording.parameters,
                .set = {recording.kernel,
                        {{"device", recording.device}, {"problem_size", recording.problem_size}}}};
  std::erase_if(import.set.environment, [](const auto& item) { return item.second.empty(); });
  for (Recording::Configuration& one : recording.configurations) {
    Figure figure{.name = std::move(one.name),
                  .seconds = one.time,
                  .samples = std::move(one.seconds),
                  .metrics = {one.metrics.begin(), one.metrics.end()},
                  .failure = std::move(one.failure),
                  .measured = std::move(one.timestamp)};
    // A search for something other than time cannot be replayed, but has not failed.
    const auto is_measurement = [](const auto& metric) {
      return std::ranges::count(kOverheads, metric.first, &Overhead::metric) == 0;
    };
    if (figure.failure == kNoTime && std::ranges::any_of(figure.metrics, is_measurement)) {
      figure.failure.clear();
    }
    if (!figure.seconds && !figure.samples.empty()) {
      figure.seconds = std::reduce(figure.samples.begin(), figure.samples.end()) /
                       static_cast<double>(figure.samples.size());
    }
    for (size_t i = 0; i < one.values.size(); ++i) {
      figure.parameters[recording.parameters[i]] = std::move(one.values[i]);
    }
    import.set.figures.push_back(std::move(figure));
  }
  return import;
}

Import parse_import(std::string text) {
  const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
  const bool llama = is_of_llama_bench(text);
  if (!llama && !is_of_google_benchmark(text)) {
    if (has("\"tune_params_keys\"") || has("\"configuration\"")) {
      return from_recording(parse_recording(std::move(text)));
    }
    throw std::invalid_argument(
        "not the JSON, in UTF-8, of Google Benchmark, llama-bench, Kernel Tuner or T4");
  }
  if (text.size() > base::kMostJsonBytes) {
    throw std::invalid_argument(fmt::format("larger than {} MiB", base::kMostJsonBytes >> 20));
  }
  const std::vector<Json> documents = json_documents(text);
  Import import{
      .format = llama ? Format::kLlamaBench : Format::kGoogleBenchmark,
      .checksum = fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())),
      .set = llama ? llama_bench_figures(documents) : google_benchmark_figures(documents)};
  // A damaged part is no document, and must not go missing without a word.
  size_t rows = 0;
  const char* key = llama ? "\"avg_ts\"" : "\"benchmarks\"";
  for (size_t at = 0; (at = text.find(key, at)) != std::string::npos; ++at) ++rows;
  const auto has_rows = [](const Json& document) { return document.contains("benchmarks"); };
  const size_t read =
      llama ? import.set.figures.size() : std::ranges::count_if(documents, has_rows);
  if (read < rows) throw std::invalid_argument("its JSON is damaged or cut short");
  if (import.set.figures.empty()) throw std::invalid_argument("it holds no benchmark");
  return import;
}

}  // namespace

Import read_import(const std::filesystem::path& path) {
  try {
    Import import = parse_import(read_unpacked(path, kMostRecordingBytes));
    import.file = path;
    if (import.set.model.empty()) import.set.model = path.filename();
    return import;
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace abba::results
