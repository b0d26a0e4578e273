#include "results/exchange/export.hpp"

#include <fmt/format.h>

#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

ExitStatus run_export(const Arguments& arguments) {
  const std::string path = output_path(arguments, "output");
  std::string format = arguments.text("format");
  if (format.empty()) format = path.ends_with(".csv") ? "csv" : "json";
  if (format == "csv" && path.empty() && arguments.flag("json")) {
    throw std::invalid_argument("--json with --format csv needs --output");
  }
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  const results::ExportedRun run = results::exported_run(database, arguments.maybe<int64_t>("run"));
  const auto write_run = format == "t4"    ? results::write_t4
                         : format == "csv" ? results::write_csv
                                           : results::write_json;
  if (path.empty()) {
    write_run(run, [](std::string_view piece) { fmt::print("{}", piece); });
    return kFine;
  }
  size_t figures = 0;
  write_in_pieces(path, [&](const Sink& write) { figures = write_run(run, write); });
  progress(fmt::format("wrote run {}, with {} figures, to {}", run.report.run, figures, path));
  if (arguments.flag("json"))
    print_json({{"run", run.report.run}, {"output", path}, {"figures", figures}});
  return kFine;
}

}  // namespace

Command export_command() {
  const Options own = {
      {"run", Type::kCount, "RUN", "The run; by default, the newest", "", 1},
      {"--format", Type::kText, "t4|csv|json", "By default csv for an output named so, else json"},
      {"--output", Type::kText, "FILE", "In place of standard output"}};
  return {"export", "Write a run's figures as T4, CSV or JSON",
          "abba export 12 --format t4 --output results.json", own + store_options(), run_export};
}

}  // namespace abba::cli
