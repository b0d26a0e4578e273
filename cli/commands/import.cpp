#include "results/exchange/import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

ExitStatus run_import(const Arguments& arguments) {
  // All are read first, so that one bad file leaves the database as it was.
  std::vector<results::Import> imports;
  for (const auto& path : arguments.get<std::vector<std::string>>("file")) {
    results::FigureSet& set = imports.emplace_back(results::read_import(path)).set;
    if (arguments.given.contains("model")) set.model = arguments.text("model");
    if (arguments.given.contains("device")) set.environment["device"] = arguments.text("device");
  }
  if (imports.empty()) throw std::invalid_argument("name a file to import; see --help");

  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  Json summaries = Json::array();
  for (const results::Import& import : imports) {
    const std::optional<int64_t> earlier = earlier_import(database, import);
    const int64_t run =
        earlier ? *earlier : record_import(database, import, settings_of(arguments.values));
    const std::vector<results::Figure>& figures = import.set.figures;
    const auto failed =
        std::ranges::count_if(figures, [](const auto& figure) { return !figure.failure.empty(); });
    summaries.push_back({{"run", run},
                         {"file", import.file},
                         {"new", !earlier},
                         {"paired", false},
                         {"figures", figures.size()},
                         {"failed", failed},
                         {"interrupted", import.interrupted},
                         {"notices", import.set.notices}});
    for (const std::string& notice : import.set.notices) progress(import.file + ": " + notice);
    if (arguments.flag("json")) continue;
    print_line(fmt::format("{} is {}run {}: {} unpaired figures, {} of them failed.", import.file,
                           earlier ? "already " : "", run, figures.size(), failed));
  }
  if (arguments.flag("json")) print_json({{"imports", summaries}});
  return kFine;
}

}  // namespace

Command import_command() {
  const Options own = {
      {"file", Type::kText, "FILE...", "JSON, gzipped or not", "", 0, Arity::kRepeated},
      {"--model", Type::kText, "NAME", "What was measured, in place of the file's word"},
      {"--device", Type::kText, "NAME", "On which device, likewise"}};
  return {"import", "Record the results of a benchmark harness, Kernel Tuner or T4",
          "abba import convolution_A100.json.gz llama-bench.json", own + store_options(),
          run_import};
}

}  // namespace abba::cli
