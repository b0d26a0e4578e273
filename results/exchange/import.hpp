#pragma once

// Other programs' results (docs/your-commands.md). They were not measured in pairs, so they get no
// speedups and no verdicts, and no tune or table draws on them.

#include "results/exchange/figure.hpp"
#include "results/store/database.hpp"

namespace abba::results {

struct Import {
  enum class Format { kKernelTuner, kT4, kGoogleBenchmark, kLlamaBench };

  std::string file;
  Format format = Format::kKernelTuner;
  std::string checksum;
  bool interrupted = false;             // The file breaks off, after these figures.
  std::vector<std::string> parameters;  // Those of a search, in its order.
  FigureSet set;
};

// Tells the format by the content, which may be gzipped. Refuses with std::invalid_argument.
Import read_import(const std::filesystem::path& path);

// The run that has the same content, model and device already, if there is one.
std::optional<int64_t> earlier_import(Database& database, const Import& import);
// Records all or nothing, and returns the run's id.
int64_t record_import(Database& database, const Import& import, const Json& settings);

// Adds what `abba show` prints of an import.
void add_import(Database& database, const Json& cell, Json& report);

}  // namespace abba::results
