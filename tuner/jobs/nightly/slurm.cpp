#include "tuner/jobs/nightly/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <fstream>

#include "results/store/merge.hpp"
#include "tuner/jobs/nightly/program.hpp"
#include "tuner/jobs/nightly/shared_database.hpp"
#include "tuner/jobs/nightly/slurm_commands.hpp"
#include "tuner/jobs/nightly/slurm_task.hpp"
#include "tuner/workers/errors.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

// Paths reach the script as arguments, so that nothing of the user's is ever quoted into it.
constexpr const char* kScript = R"(#!/bin/sh
exec "$1" nightly --task "$2/cell-$SLURM_ARRAY_TASK_ID.json"
)";

void write_file(const fs::path& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), path);
}

class JobArray {
 public:
  JobArray(const Host& host, results::Database& database, results::NightLog& night,
           const NightRequest& request)
      : host_(host),
        database_(database),
        night_(night),
        request_(request),
        options_(request.file.slurm),
        jobs_{"abba-" + night.uid()},
        folder_(options_.folder / jobs_.name) {}

  void run(const std::vector<Task>& all, double budget) {
    if (fs::exists(folder_)) {  // An abba that was killed has left its array behind.
      std::ifstream(folder_ / "cluster") >> jobs_.cluster;
      cancel();
      jobs_.wait(host_);
    }
    make_folder();
    std::vector<Task> tasks = collect(all, "its Slurm task has not run");
    // Without a limit on the tasks at once, the budget is one of GPU time.
    const double rounds = std::ceil(static_cast<double>(tasks.size()) /
                                    static_cast<double>(std::max<int64_t>(options_.at_once, 1)));
    if (budget <= 0) throw std::runtime_error("the builds used up the night's budget");
    const NightFile& file = request_.file;
    for (const Task& task : tasks) {
      hand_out({task, budget / rounds, file.bisect ? file.repository : "", file.cache});
    }
    for (int64_t attempt = 1; attempt <= options_.attempts && !tasks.empty(); ++attempt) {
      submit(tasks, budget / rounds, attempt);
      if (const auto state = jobs_.wait(host_)) {
        cancel();
        const std::string why = fmt::format(
            R"(Slurm will not start its task, which stays {}; change the "options" or the budget)",
            *state);
        for (const Task& task : collect(tasks, why)) task.conclude(night_, why);
        return;
      }
      tasks = collect(tasks, "its Slurm task ended early");
    }
  }

  void cancel() const { jobs_.cancel(); }

 private:
  fs::path file_of(const Task& task, const char* extension) const {
    return folder_ / fmt::format("cell-{}.{}", task.cell.position, extension);
  }

  void make_folder() const {
    // Everything of a complete night has been merged.
    for (const std::string& uid : results::uids_of_complete_nights(database_)) {
      fs::remove_all(options_.folder / ("abba-" + uid));
    }
    fs::create_directories(folder_);
    write_file(folder_ / ".gitignore", "*\n");
    write_file(folder_ / "task.sh", kScript);
  }

  // A task starts with last night's tune, for its stored choices, and with its earlier attempts.
  void hand_out(const SlurmTask& job) const {
    std::set<std::string> runs;
    for (const Task* part : job.task.parts()) {
      if (const auto last = night_.past_tune(part->cell)) runs.insert(last->uid);
    }
    for (const results::RunRow& run : job.task.attempts(database_)) runs.insert(run.uid);
    const SharedDatabase shared(file_of(job.task, "db"));
    results::merge(shared.local_path(), {{database_.path(), runs}}, check_interrupt);
    shared.save();
    write_file(file_of(job.task, "json"), results::to_text(job, 2));
  }

  void submit(const std::vector<Task>& tasks, double budget, int64_t attempt) {
    std::vector<int64_t> numbers(tasks.size());
    std::ranges::transform(tasks, numbers.begin(), [](auto& task) { return task.cell.position; });
    const std::string array =
        fmt::format("{}{}", fmt::join(numbers, ","),
                    options_.at_once > 0 ? fmt::format("%{}", options_.at_once) : "");
    // A budget is checked between replicates, and one of those may include two starts.
    const double minutes = std::ceil((1.25 * budget + 2 * request_.file.rules.setup_timeout) / 60);
    Words command{"sbatch", "--nodes=1", "--ntasks=1", "--requeue",
                  fmt::format("--time={:.0f}", minutes)};
    if (!request_.file.devices.cpu && !asks_for_gpus(options_.options)) {
      command.emplace_back("--gres=gpu:1");
    }
    // The last of an option counts, so the user's may replace those above, and not those below.
    command.insert(command.end(), options_.options.begin(), options_.options.end());
    command.insert(command.end(),
                   {"--parsable", "--job-name=" + jobs_.name, "--array=" + array,
                    "--chdir=" + folder_.string(), "--output=cell-%a.log", "--open-mode=append",
                    folder_ / "task.sh", request_.program, folder_});
    const Words reply = output_of(command);
    jobs_.cluster = cluster_in(reply);
    write_file(folder_ / "cluster", jobs_.cluster);
    host_.say(fmt::format("attempt {} of {}: Slurm job {} has cells {}; their logs are in {}",
                          attempt, options_.attempts, fmt::join(reply, " "), array,
                          folder_.string()));
  }

  // Returns the tasks that still have something to run.
  std::vector<Task> collect(const std::vector<Task>& tasks, const std::string& why_unfinished) {
    std::vector<Task> unfinished;
    for (const Task& task : tasks) {
      const SharedDatabase shared(file_of(task, "db"));
      const bool handed_out = fs::exists(shared.local_path());
      std::string why = fmt::format("{}; see {}", why_unfinished, file_of(task, "log").string());
      try {
        if (handed_out) results::merge(database_.path(), {{shared.local_path()}}, check_interrupt);
      } catch (const std::invalid_argument& error) {
        why = fmt::format("{} is unusable: {}", file_of(task, "db").string(), error.what());
        host_.say(why);
        fs::rename(file_of(task, "db"), file_of(task, "db.unusable"));
      }
      const bool begun = handed_out || !task.attempts(database_).empty();
      if (!begun || !task.conclude(night_, why)) unfinished.push_back(task);
    }
    return unfinished;
  }

  const Host& host_;
  results::Database& database_;
  results::NightLog& night_;
  const NightRequest& request_;
  const SlurmOptions& options_;
  SlurmJobs jobs_;
  fs::path folder_;
};

}  // namespace

void run_on_slurm(const Host& host, results::Database& database, results::NightLog& night,
                  const std::vector<Task>& tasks, const NightRequest& request, double budget) {
  JobArray array(host, database, night, request);
  try {
    array.run(tasks, budget);
  } catch (...) {
    array.cancel();
    throw;
  }
}

}  // namespace abba::tuner
