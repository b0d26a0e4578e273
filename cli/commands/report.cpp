#include "dashboards/report.hpp"

#include <fmt/format.h>

#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "tuner/workers/host.hpp"

namespace abba::cli {
namespace {

ExitStatus run_report(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  const auto [index, runs] =
      dashboards::write_report(database, arguments.text("output"),
                               {arguments.get<int64_t>("search_samples"), base::check_interrupt});
  const std::string path = std::filesystem::absolute(index);
  if (arguments.flag("json")) {
    print_json({{"index", path}, {"runs", runs}});
  } else {
    print_line(fmt::format("Wrote the dashboard of {} run{}: {}", runs, runs == 1 ? "" : "s",
                           printable(path)));
  }
  return kFine;
}

}  // namespace

Command report_command() {
  const Options own = {{"--output", Type::kText, "DIR", "The folder; its other files are kept",
                        dashboards::kDefaultFolder},
                       {"--search-samples", Type::kCount, "N",
                        "Include every raw sample of each cell's newest N tunes",
                        std::to_string(dashboards::ReportOptions().search_samples)}};
  return {"report", "Write the dashboard, a static site", "abba report --output /srv/www/abba",
          own + store_options(), run_report};
}

}  // namespace abba::cli
