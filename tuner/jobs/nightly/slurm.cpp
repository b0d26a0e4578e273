#include "tuner/jobs/nightly/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cmath>
#include <fstream>
#include <thread>

#include "results/store/merge.hpp"
#include "tuner/jobs/nightly/program.hpp"
#include "tuner/jobs/nightly/shared_database.hpp"
#include "tuner/jobs/nightly/slurm_task.hpp"
#include "tuner/workers/errors.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

// Paths reach the script as arguments, so that nothing of the user's is ever quoted into it.
constexpr const char* kScript = R"(#!/bin/sh
exec "$1" nightly --task "$2/cell-$SLURM_ARRAY_TASK_ID.json"
)";
constexpr double kLongestPause = 30;    // Between looks at the queue, in seconds.
constexpr double kLongestOutage = 900;  // Of the controller.

void write_file(const fs::path& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), path);
}

void pause_for(double seconds) {
  for (const double end = steady_seconds() + seconds; steady_seconds() < end;) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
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
        name_("abba-" + night.uid()),
        folder_(options_.folder / name_) {}

  void run(const std::vector<Task>& all, double budget) {
    if (fs::exists(folder_)) {  // An abba that was killed has left its array behind.
      cancel();
      wait();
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
      wait();
      tasks = collect(tasks, "its Slurm task ended early");
    }
  }

  // No ChildProcess, which would not wait once there has been an interrupt.
  void cancel() const {
    std::string program = "scancel", filter = "--name=" + name_;
    const std::array<char*, 3> arguments{program.data(), filter.data()};
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0) {
      waitpid(child, nullptr, 0);
    }
  }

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
    if (const auto last = night_.past_tune(job.task.cell)) runs.insert(last->uid);
    for (const results::RunRow& run : job.task.attempts(database_)) runs.insert(run.uid);
    const SharedDatabase shared(file_of(job.task, "db"));
    results::merge(shared.local_path(), {{database_.path(), runs}}, check_interrupt);
    shared.save();
    write_file(file_of(job.task, "json"), results::to_text(job, 2));
  }

  void submit(const std::vector<Task>& tasks, double budget, int64_t attempt) const {
    std::vector<int64_t> numbers(tasks.size());
    std::ranges::transform(tasks, numbers.begin(), [](auto& task) { return task.cell.position; });
    const std::string array =
        fmt::format("{}{}", fmt::join(numbers, ","),
                    options_.at_once > 0 ? fmt::format("%{}", options_.at_once) : "");
    // A budget is checked between replicates, and one of those may include two starts.
    const double minutes = std::ceil((1.25 * budget + 2 * request_.file.rules.setup_timeout) / 60);
    Words command{"sbatch", "--nodes=1", "--ntasks=1", "--requeue",
                  fmt::format("--time={:.0f}", minutes)};
    if (!request_.file.devices.cpu) command.emplace_back("--gres=gpu:1");
    // The last of an option counts, so the user's may replace those above, and not those below.
    command.insert(command.end(), options_.options.begin(), options_.options.end());
    command.insert(command.end(),
                   {"--parsable", "--job-name=" + name_, "--array=" + array,
                    "--chdir=" + folder_.string(), "--output=cell-%a.log", "--open-mode=append",
                    folder_ / "task.sh", request_.program, folder_});
    const Words reply = output_of(command);
    host_.say(fmt::format("attempt {} of {}: Slurm job {} has cells {}; their logs are in {}",
                          attempt, options_.attempts, fmt::join(reply, " "), array,
                          folder_.string()));
  }

  void wait() const {
    // A filter in the user's profile would make a running array look finished.
    Words squeue{"env"};
    for (const char* filter : {"ACCOUNT", "LICENSES", "PARTITION", "QOS", "STATES", "USERS"}) {
      squeue.push_back(fmt::format("--unset=SQUEUE_{}", filter));
    }
    squeue.insert(squeue.end(), {"squeue", "--noheader", "--all", "--array", "--name=" + name_,
                                 "--format=%T (%r)"});
    const double started = steady_seconds();
    double last_answer = started;
    std::map<std::string, int> said;
    while (true) {
      try {
        std::map<std::string, int> states;
        for (const std::string& state : output_of(squeue)) ++states[state];
        if (states.empty()) return;
        last_answer = steady_seconds();
        std::string summary = "Slurm tasks:";
        for (const auto& [state, count] : states) summary += fmt::format(" {} {}", count, state);
        if (std::exchange(said, states) != states) host_.say(summary);
      } catch (const ProgramFailed& failure) {
        if (steady_seconds() - last_answer > kLongestOutage) throw;
        host_.say(failure.what());
      }
      pause_for(std::clamp((steady_seconds() - started) / 20, 1.0, kLongestPause));
    }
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
  std::string name_;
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
