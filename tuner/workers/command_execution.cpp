#include "tuner/workers/command_execution.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

using results::Status;

// Helpers such as Python's resource tracker end a moment after their parent.
constexpr double kSecondsToFollow = 2;

// While this lives, a descendant whose parent ends becomes our child, wherever it has moved to.
class Subreaper {
 public:
  struct Child {
    std::string name;
    bool ended = false;
  };

  Subreaper() : earlier_(children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  ~Subreaper() {
    // Each that dies leaves us its own children.
    for (bool any = true; std::exchange(any, false);) {
      for (const auto& [pid, child] : newcomers()) {
        if (kill(pid, SIGKILL) == 0 && waitpid(pid, nullptr, 0) == pid) any = true;
      }
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
  }

  // The name of one that still runs, other than `except`.
  std::optional<std::string> survivor(pid_t except) const {
    for (const auto& [pid, child] : newcomers()) {
      if (pid != except && !child.ended) return child.name;
    }
    return std::nullopt;
  }

 private:
  static std::map<pid_t, Child> children() {
    std::map<pid_t, Child> found;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
      const auto pid =
          static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
      siginfo_t ending{};
      // This succeeds only for a child, and leaves it unreaped.
      if (pid <= 0 || waitid(P_PID, pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0) continue;
      found[pid].ended = ending.si_pid != 0;
      std::getline(std::ifstream(entry.path() / "comm"), found[pid].name);
    }
    return found;
  }

  std::map<pid_t, Child> newcomers() const {
    std::map<pid_t, Child> found = children();
    std::erase_if(found, [&](const auto& item) { return earlier_.contains(item.first); });
    return found;
  }

  std::map<pid_t, Child> earlier_;
};

// The first line that tells of an error, since a compiler ends with a count of them.
std::string first_error(const CommandOutput& output) {
  for (const std::string* text : {&output.errors, &output.output}) {
    const size_t at = text->find("error");
    if (at == std::string::npos) continue;
    const size_t start = text->rfind('\n', at) + 1;
    return fmt::format(": {:.300}", text->substr(start, text->find('\n', at) - start));
  }
  return last_words(output);
}

void supervise(const Execution& execution, CommandOutput& result) {
  const bool timed = execution.role == Execution::Role::kRun;
  const char* who = timed ? "the command" : "the build";
  const Subreaper subreaper;
  ChildProcess child(execution.arguments, {}, execution.surroundings);
  child.close_input();
  const auto read = [&] {
    const bool any = child.read_some(result.output, result.errors);
    if (result.output.size() + result.errors.size() <= kMostOutputBytes) return any;
    throw Fault(Status::kFailed, fmt::format("{} printed more than {} MiB, and was stopped", who,
                                             kMostOutputBytes >> 20));
  };
  while (!child.exit_status()) {
    if (steady_seconds() - child.started() > execution.timeout) {
      throw Fault(Status::kTimedOut,
                  fmt::format("{} did not end within {:g} s (--{}timeout){}", who,
                              execution.timeout, timed ? "" : "setup-", last_words(result)));
    }
    read();
  }
  result.seconds = steady_seconds() - child.started();

  const bool failed = child.exit_status() != 0;
  const double deadline = steady_seconds() + kSecondsToFollow;
  std::optional<std::string> survivor;
  do {
    if (survivor) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (timed && !failed) survivor = subreaper.survivor(child.group());
    while (read() && steady_seconds() < deadline) continue;
  } while (survivor && steady_seconds() < deadline);

  if (failed) {
    constexpr int kNotExecutable = 126, kNotFound = 127, kSignalled = 128;  // From the shell.
    const int status = child.exit_status().value_or(0);
    const std::string why = fmt::format("{} {}{}", who, child.describe_exit(),
                                        timed ? last_words(result) : first_error(result));
    if (status == kNotExecutable || status == kNotFound) throw std::invalid_argument(why);
    throw Fault(timed && status > kSignalled ? Status::kCrashed : Status::kFailed, why);
  }
  if (survivor) {
    throw Fault(Status::kFailed,
                fmt::format("the command left '{}' running, which was stopped; it must wait for "
                            "the processes that it starts",
                            *survivor));
  }
}

void log(const Execution& execution, const CommandOutput& result) {
  if (!execution.on_log_line) return;
  constexpr size_t kMostLoggedBytes = 1 << 20;
  for (const std::string* text : {&result.output, &result.errors}) {
    std::istringstream lines(text->substr(0, kMostLoggedBytes));
    for (std::string line; std::getline(lines, line);) execution.on_log_line(line);
  }
}

}  // namespace

CommandOutput execute(const Execution& execution) {
  CommandOutput result;
  try {
    supervise(execution, result);
  } catch (const Fault&) {
    log(execution, result);
    throw;
  } catch (const std::invalid_argument& error) {
    throw Fault(Status::kFailed, error.what(), sdk::FailureKind::kInvalidInput);
  }
  log(execution, result);
  return result;
}

std::string last_words(const CommandOutput& output) {
  for (const std::string* text : {&output.errors, &output.output}) {
    const size_t end = text->find_last_not_of(" \t\r\n");
    if (end == std::string::npos) continue;
    const size_t start = text->rfind('\n', end) + 1;
    return fmt::format("; it last said: {:.300}", text->substr(start, end + 1 - start));
  }
  return "; it printed nothing";
}

}  // namespace abba::tuner
