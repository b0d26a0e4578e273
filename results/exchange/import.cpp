#include "results/exchange/import.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <numeric>

#include "results/exchange/harnesses.hpp"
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
                        {{"device", recording.device},
                         {"problem_size", recording.problem_size},
                         {"objective", recording.objective}}}};
  import.set.notices = std::move(recording.notices);
  if (recording.interrupted)
    import.set.notices.emplace_back("it breaks off; its whole entries were read");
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
  const std::optional<Format> harness = harness_that_wrote(text);
  if (!harness) {
    if (has("\"tune_params_keys\"") || has("\"configuration\"")) {
      return from_recording(parse_recording(std::move(text)));
    }
    throw std::invalid_argument(
        "not the JSON, in UTF-8, of Google Benchmark, llama-bench, llama-batched-bench, nvbench, "
        "hyperfine, pytest-benchmark, vLLM, Kernel Tuner or T4");
  }
  if (text.size() > base::kMostJsonBytes) {
    throw std::invalid_argument(fmt::format("larger than {} MiB", base::kMostJsonBytes >> 20));
  }
  FigureSet set = harness_figures(*harness, text);
  const bool interrupted = set.breaks_off;
  return {.format = *harness,
          .checksum = fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())),
          .interrupted = interrupted,
          .set = std::move(set)};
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
