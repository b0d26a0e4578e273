#include "tuner/workers/command_execution.hpp"

#include <fmt/format.h>

#include <sstream>

#include "base/descriptor.hpp"
#include "tuner/workers/errors.hpp"

namespace abba::tuner {
namespace {

using results::Status;

// It is in no folder of its own, so that the name also works on a host that `srun` starts it on.
class ResultsFile {
 public:
  ResultsFile() {
    if (base::Descriptor(mkstemp(path_.data())).get() < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
    }
  }
  ResultsFile(const ResultsFile&) = delete;
  ResultsFile& operator=(const ResultsFile&) = delete;
  ~ResultsFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = absolute(std::filesystem::temp_directory_path()) / "abba-results-XXXXXX";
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

void require_success(const Execution& execution, const base::RunResult& result,
                     const CommandOutput& output) {
  using Ending = base::RunResult::Ending;
  const bool timed = execution.role == Execution::Role::kRun;
  const char* who = timed ? "the command" : "the build";
  if (result.ending == Ending::kPrintedTooMuch) {
    throw Fault(Status::kFailed, fmt::format("{} printed more than {} MiB, and was stopped", who,
                                             kMostOutputBytes >> 20));
  }
  if (result.ending == Ending::kTimedOut) {
    throw Fault(Status::kTimedOut,
                fmt::format("{} did not end within {:g} s (--{}timeout){}", who, execution.timeout,
                            timed ? "" : "setup-", last_words(output)));
  }
  if (const int status = result.exit_status; status != 0) {
    constexpr int kNotExecutable = 126, kNotFound = 127, kSignalled = 128;  // From the shell.
    const std::string why = fmt::format("{} {}{}", who, base::describe_exit(status),
                                        timed ? last_words(output) : first_error(output));
    if (status == kNotExecutable || status == kNotFound) throw std::invalid_argument(why);
    throw Fault(timed && status > kSignalled ? Status::kCrashed : Status::kFailed, why);
  }
  if (result.survivor) {
    throw Fault(Status::kFailed,
                fmt::format("the command left '{}' running, which was stopped; it must wait for "
                            "the processes that it starts",
                            *result.survivor));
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

CommandOutput execute(const Execution& execution) try {
  const bool timed = execution.role == Execution::Role::kRun;
  base::Surroundings surroundings = execution.surroundings;
  std::optional<ResultsFile> file;
  if (constexpr const char* kOut = "BENCHMARK_OUT"; execution.offers_results_file &&
                                                    std::getenv(kOut) == nullptr &&
                                                    !surroundings.variables.contains(kOut)) {
    surroundings.variables[kOut] = file.emplace().path();
  }
  base::RunResult result = base::run_child(
      execution.arguments,
      {.surroundings = surroundings,
       .timeout = execution.timeout,
       .most_bytes = kMostOutputBytes,
       .descendants = timed ? base::Descendants::kAwaitAll : base::Descendants::kKillAll});
  CommandOutput output{std::move(result.output), std::move(result.errors), result.seconds};
  log(execution, output);
  require_success(execution, result, output);
  if (file) output.results_file = base::read_text_file(file->path(), kMostOutputBytes);
  return output;
} catch (const std::invalid_argument& error) {
  throw Fault(Status::kFailed, error.what(), sdk::FailureKind::kInvalidInput);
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
