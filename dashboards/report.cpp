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

// The queries of one file then agree, though runs are still writing to the database.
class Snapshot {
 public:
  explicit Snapshot(results::Database& database) : database_(database) { database_.query("BEGIN"); }
  ~Snapshot() {
    try {
      database_.query("ROLLBACK");
    } catch (const std::exception&) {
      // After a failure, SQLite may have ended the transaction already.
    }
  }

 private:
  results::Database& database_;
};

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

  const Snapshot snapshot(database);
  const Json runs =
      database.query("SELECT id, kind, id / ? AS file FROM runs ORDER BY id", {kRunsInAFile});
  const std::set<int64_t> recent = newest_tunes(database, options.search_samples);
  std::vector<std::vector<Json>> files;
  for (const Json& run : runs) {
    if (files.empty() || files.back()[0]["file"] != run["file"]) files.emplace_back();
    files.back().push_back(run);
  }
  std::atomic<size_t> next = 0;
  const auto write_runs = [&](results::Database& source) {
    for (size_t i = next++; i < files.size(); i = next++) {
      DataScript script(source);
      for (const Json& run : files[i]) {
        options.check_interrupt();
        const int64_t id = run["id"];
        script.add(std::to_string(id), run_data(source, id, run["kind"], recent.contains(id)));
      }
      site.write(fmt::format("data/runs-{}.js", files[i][0]["file"].get<int64_t>()), script.text());
    }
  };

  const size_t threads = std::min(
      {runs.size() / kRunsForAThread, size_t{std::thread::hardware_concurrency()}, kMostThreads});
  std::vector<std::future<void>> others;
  try {
    while (others.size() + 1 < threads) {
      others.push_back(std::async(std::launch::async, [&] {
        results::Database own(database.path(), results::Database::Access::kRead);
        const Snapshot own_snapshot(own);
        write_runs(own);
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
  return {site.publish(index), std::ssize(runs)};
}

}  // namespace abba::dashboards
