#include "base/run_child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "base/clock.hpp"

namespace abba::base {
namespace {

// Helpers such as Python's resource tracker end a moment after their parent.
constexpr double kSecondsToFollow = 2;
constexpr double kSecondsBetweenLooks = 0.005;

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

void hand_over(LineBuffer& stream, const ChildProcess::LineHandler& handler, bool ended) {
  if (!handler) return;
  while (const auto line = stream.take_line(ended)) handler(*line);
}

}  // namespace

RunResult run_child(const std::vector<std::string>& arguments, const RunOptions& options) {
  using Ending = RunResult::Ending;
  std::optional<Subreaper> subreaper;
  if (options.descendants != Descendants::kKillGroup) subreaper.emplace();
  ChildProcess child(arguments, {}, options.surroundings);
  child.send(options.input);
  child.close_input();

  RunResult result;
  LineBuffer output, errors;
  // Returns whether anything came, and there is room for more.
  const auto read = [&] {
    const bool any = child.read_some(output.text, errors.text);
    hand_over(errors, options.on_error_line, /*ended=*/false);
    hand_over(output, options.on_output_line, /*ended=*/false);
    if (output.text.size() + errors.text.size() <= options.most_bytes) return any;
    result.ending = Ending::kPrintedTooMuch;
    return false;
  };
  while (!child.exit_status() && result.ending == Ending::kExited) {
    if (steady_seconds() - child.started() > options.timeout) {
      result.ending = Ending::kTimedOut;
    } else {
      read();
    }
  }
  result.seconds = steady_seconds() - child.started();
  result.exit_status = child.exit_status().value_or(-1);

  // Its pipes may hold more, and its descendants may still be writing to them.
  const bool awaiting = options.descendants == Descendants::kAwaitAll && result.succeeded();
  const double deadline = steady_seconds() + kSecondsToFollow;
  while (result.ending == Ending::kExited && steady_seconds() < deadline) {
    if (awaiting && subreaper) result.survivor = subreaper->survivor(child.group());
    while (read() && steady_seconds() < deadline) continue;
    if (!result.survivor) break;
    sleep_seconds(kSecondsBetweenLooks);
  }

  hand_over(errors, options.on_error_line, /*ended=*/true);
  hand_over(output, options.on_output_line, /*ended=*/true);
  result.output = std::move(output.text);
  result.errors = std::move(errors.text);
  return result;
}

std::string join_lines(std::string text, std::string_view separator) {
  LineBuffer lines{std::move(text)};
  std::string joined;
  while (const auto line = lines.take_line(/*ended=*/true)) {
    if (!joined.empty()) joined += separator;
    joined += *line;
  }
  return joined;
}

}  // namespace abba::base
