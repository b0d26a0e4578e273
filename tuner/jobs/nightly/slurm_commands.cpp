#include "tuner/jobs/nightly/slurm_commands.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <thread>

#include "tuner/jobs/nightly/program.hpp"
#include "tuner/workers/errors.hpp"

namespace abba::tuner {
namespace {

constexpr double kLongestPause = 30;    // Between looks at the queue, in seconds.
constexpr double kLongestOutage = 900;  // Of the controller.

void pause_for(double seconds) {
  for (const double end = steady_seconds() + seconds; steady_seconds() < end;) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

// squeue or scancel, for these jobs. A filter in the user's profile would hide some of them.
Words command_for(const SlurmJobs& jobs, const char* program) {
  Words command{"env"};
  for (const char* filter : {"ACCOUNT", "LICENSES", "PARTITION", "QOS", "STATES", "USERS"}) {
    command.push_back(fmt::format("--unset=SQUEUE_{}", filter));
  }
  for (const char* filter :
       {"ACCOUNT", "INTERACTIVE", "NAME", "PARTITION", "QOS", "STATE", "USER", "WCKEY"}) {
    command.push_back(fmt::format("--unset=SCANCEL_{}", filter));
  }
  command.insert(command.end(), {program, "--name=" + jobs.name});
  if (!jobs.cluster.empty()) command.push_back("--clusters=" + jobs.cluster);
  return command;
}

// How many seconds to bear with a line of squeue, which is "STATE (REASON) in PARTITIONS".
double patience_with(const std::string& state) {
  constexpr double kBrief = 5, kLong = 3600;
  // The request itself breaks a limit.
  static const RE2 kRefused(
      R"(^PENDING \((Partition(TimeLimit|Config)|BadConstraints|DependencyNeverSatisfied|)"
      R"(InvalidQOS|(Account|QOS)NotAllowed|MaxMemPerLimit|ReservationDeleted|QOSMin\w+|)"
      R"((Assoc|QOS)Max\w+Per(Job|Node)(Limit)?)\))");
  // These can also stand for drained nodes, a slow accounting database, or a hold that is lifted.
  static const RE2 kDoubtful(
      R"(^PENDING \((PartitionNodeLimit|InvalidAccount|JobHoldMaxRequeue|launch.failed.*)\))");
  // With several partitions, the reason is that of only one.
  if (RE2::PartialMatch(state, kRefused)) return state.find(',') == state.npos ? kBrief : kLong;
  return RE2::PartialMatch(state, kDoubtful) ? kLong : INFINITY;
}

}  // namespace

// No ChildProcess, which would not wait once there has been an interrupt.
void SlurmJobs::cancel() const {
  Words command = command_for(*this, "scancel");
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0) {
    waitpid(child, nullptr, 0);
  }
}

std::optional<std::string> SlurmJobs::wait(const Host& host) const {
  Words squeue = command_for(*this, "squeue");
  squeue.insert(squeue.end(), {"--noheader", "--all", "--array", "--format=%T (%r) in %P"});
  const double started = steady_seconds();
  double last_answer = started, last_change = started;
  std::map<std::string, int> said;
  while (true) {
    try {
      std::map<std::string, int> states;
      for (const std::string& state : output_of(squeue)) {
        // With --clusters, this heading can come in spite of --noheader.
        if (!state.empty() && !state.starts_with("CLUSTER: ")) ++states[state];
      }
      if (states.empty()) return std::nullopt;
      last_answer = steady_seconds();
      std::string summary = "Slurm tasks:";
      double patience = 0;
      for (const auto& [state, count] : states) {
        summary += fmt::format(" {} {}", count, state);
        patience = std::max(patience, patience_with(state));
      }
      if (std::exchange(said, states) != states) {
        host.say(summary);
        last_change = last_answer;
      }
      if (last_answer - last_change > patience) return states.begin()->first;
    } catch (const ProgramFailed& failure) {
      if (steady_seconds() - last_answer > kLongestOutage) throw;
      host.say(failure.what());
    }
    pause_for(std::clamp((steady_seconds() - started) / 20, 1.0, kLongestPause));
  }
}

std::string cluster_in(const Words& reply) {
  std::string cluster;
  for (const std::string& line : reply) {
    if (RE2::FullMatch(line, R"(\d+;(\S+))", &cluster)) break;
  }
  return cluster;
}

bool asks_for_gpus(const Words& options) {
  for (const char* name : {"SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_TASK"}) {
    if (std::getenv(name) != nullptr) return true;
  }
  const char* resources = std::getenv("SBATCH_GRES");
  if (resources != nullptr && RE2::PartialMatch(resources, R"(\bgpu\b)")) return true;
  // The last is a value of --tres-per-task.
  return std::ranges::any_of(options, [](const std::string& option) {
    return RE2::PartialMatch(option, R"(^--gpus|^-G|\bgres/gpu\b)");
  });
}

}  // namespace abba::tuner
