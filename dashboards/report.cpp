#include "dashboards/report.hpp"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <thread>

#include "dashboards/assets.hpp"
#include "dashboards/data.hpp"
#include "dashboards/site_folder.hpp"

namespace abba::dashboards {
namespace {

constexpr size_t kRunsForAThread = 500, kMostThreads = 8;

// Returns the number of runs.
int64_t write_data(results::Database& database, const SiteFolder& site,
                   const ReportOptions& options) {
  const std::vector<results::ListedRun> runs = results::all_runs(database);
  const std::set<int64_t> recent = results::newest_tunes(database, options.search_samples);
  const auto file_of = [](const results::ListedRun& run) { return run.id / kRunsInAFile; };
  std::vector<std::vector<results::ListedRun>> files;
  for (const results::ListedRun& run : runs) {
    if (files.empty() || file_of(files.back()[0]) != file_of(run)) files.emplace_back();
    files.back().push_back(run);
  }
  std::atomic<size_t> next = 0;
  const auto write_runs = [&](results::Database& source) {
    for (size_t i = next++; i < files.size(); i = next++) {
      DataScript script;
      for (const results::ListedRun& run : files[i]) {
        options.check_interrupt();
        script.add(std::to_string(run.id), run_data(source, run, recent.contains(run.id)));
      }
      site.write(fmt::format("data/runs-{}.js", file_of(files[i][0])), script.text());
    }
  };

  const size_t threads = std::min(
      {runs.size() / kRunsForAThread, size_t{std::thread::hardware_concurrency()}, kMostThreads});
  std::vector<std::future<void>> others;
  try {
    while (others.size() + 1 < threads) {
      others.push_back(std::async(std::launch::async, [&] {
        results::Database own(database.path(), results::Database::Access::kRead);
        own.read_consistently([&] { write_runs(own); });
      }));
    }
    site.write("data/summary.js", summary_data(database));
    site.write("data/dispatch.js", dispatch_data(database));
    write_runs(database);
    for (std::future<void>& other : others) other.get();
  } catch (...) {
    next = files.size();  // Stops the other threads, which their futures wait for.
    throw;
  }
  return std::ssize(runs);
}

}  // namespace

WrittenReport write_report(results::Database& database, const std::filesystem::path& folder,
                           const ReportOptions& options) {
  SiteFolder site(folder);
  std::string index;
  for (const auto& [name, content] : assets()) {
    if (name == SiteFolder::kIndex) {
      index = fmt::format(fmt::runtime(content), fmt::arg("files", site.draft_name()),
                          fmt::arg("generator", SiteFolder::kGenerator));
    } else {
      site.write(name, content);
    }
  }

  int64_t runs = 0;
  database.read_consistently([&] { runs = write_data(database, site, options); });
  return {site.publish(index), runs};
}

}  // namespace abba::dashboards
