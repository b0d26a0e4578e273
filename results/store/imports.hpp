#pragma once

// Other programs' results (docs/your-commands.md). They were not measured in pairs, so they get no
// speedups and no verdicts, and no tune or table draws on them.

#include "results/store/database.hpp"
#include "results/store/fields.hpp"
#include "results/store/figure.hpp"

namespace abba::results {

struct Import {
  enum class Format {
    kKernelTuner,
    kT4,
    kGoogleBenchmark,
    kLlamaBench,
    kLlamaBatchedBench,
    kNvbench,
    kHyperfine,
    kPytestBenchmark,
    kVllm
  };

  std::string file;
  Format format = Format::kKernelTuner;
  std::string checksum;
  bool interrupted = false;             // The file breaks off, after these figures.
  std::vector<std::string> parameters;  // Those of a search, in its order.
  FigureSet set;
};
NLOHMANN_JSON_SERIALIZE_ENUM(Import::Format,
                             {{Import::Format::kKernelTuner, "kernel-tuner"},
                              {Import::Format::kT4, "t4"},
                              {Import::Format::kGoogleBenchmark, "google-benchmark"},
                              {Import::Format::kLlamaBench, "llama-bench"},
                              {Import::Format::kLlamaBatchedBench, "llama-batched-bench"},
                              {Import::Format::kNvbench, "nvbench"},
                              {Import::Format::kHyperfine, "hyperfine"},
                              {Import::Format::kPytestBenchmark, "pytest-benchmark"},
                              {Import::Format::kVllm, "vllm"}})

// The run that has the same content, model and device already, if there is one.
std::optional<int64_t> earlier_import(Database& database, const Import& import);
// Records all or nothing, and returns the run's id.
int64_t record_import(Database& database, const Import& import, const Json& settings);

// A figure without its samples.
struct FigureRow {
  std::string name;
  Json parameters;
  std::optional<double> seconds;
  Metrics metrics;
  std::string failure, measured;

  ABBA_FIELDS(name, parameters, seconds, metrics, failure, measured)
};

struct ImportReport {
  std::string file;
  Import::Format format = Import::Format::kKernelTuner;
  bool interrupted = false;
  std::vector<std::string> parameters;
  std::string model;
  std::string objective;  // Of a search for something other than time: one of the metrics.
  bool paired = false;
  std::vector<FigureRow> figures;

  ABBA_FIELDS(file, format, interrupted, parameters, model, objective, paired, figures)
};

// There may be a million.
enum class ImportedFigures { kRead, kLeftOut };
ImportReport read_import_report(Database& database, int64_t cell, ImportedFigures figures);

}  // namespace abba::results
