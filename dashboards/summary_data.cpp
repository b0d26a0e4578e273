#include <map>

#include "dashboards/data.hpp"
#include "dashboards/shifts.hpp"

namespace abba::dashboards {
namespace {

Json shifts_in(const std::vector<results::TunedSpeed>& tunes) {
  struct Series {
    std::vector<int64_t> runs;
    std::vector<double> speeds;
  };
  std::map<int64_t, Series> all;
  for (const results::TunedSpeed& tune : tunes) {
    Series& series = all[tune.series];
    series.runs.push_back(tune.run_id);
    series.speeds.push_back(tune.speed);
  }
  Json shifts = Json::array();
  for (const auto& [id, series] : all) {
    for (const auto [at, ratio] : find_shifts(series.speeds)) {
      shifts.push_back({{"run_id", series.runs[at]}, {"ratio", ratio}});
    }
  }
  return shifts;
}

}  // namespace

std::string summary_data(results::Database& database) {
  DataScript script;
  script.add("written", Json(results::current_minute(database)));
  script.add("runs_in_a_file", Json(kRunsInAFile));
  script.add(results::rows_of_all_runs(database));
  script.add("killed", Json(results::killed_runs(database)));
  script.add(results::rows_of_all_tunes(database));
  script.add("shifts", shifts_in(results::tuned_speeds(database)));
  script.add(results::rows_of_all_nights(database));
  return script.text();
}

}  // namespace abba::dashboards
