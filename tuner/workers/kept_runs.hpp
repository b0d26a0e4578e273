#pragma once

#include <deque>
#include <functional>

#include "results/store/figure.hpp"
#include "tuner/workers/errors.hpp"

namespace abba::tuner {

// All that one process of a command gave.
struct CommandRun {
  std::vector<results::Figure> figures;
  std::optional<Fault> fault;  // Then there is nothing else.
  // In a run that was asked for its bits, one of these.
  std::optional<sdk::Verification> verification;
  std::optional<Fault> bits_fault;
  bool wrote_nothing = false;  // To the file of its bits.
};

// A tune takes a command's figures one after another, and checks bits apart from timing. Each is a
// reader here, and gets each process once, in the order in which they ran.
class KeptRuns {
 public:
  // Runs that were made in alternation with a rival are kept apart. So the nth run of one side
  // was made next to the nth of the other, whoever reads them.
  struct Series {
    int64_t batch = 0, context = 0;
    std::string variant, rival, filter;

    auto operator<=>(const Series&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  void add(const Series& series, CommandRun run) { kept_[series].runs.push_back(std::move(run)); }

  // Calls `start` if the reader has had every run so far.
  const CommandRun& next(const Series& series, const std::string& reader,
                         const std::function<CommandRun()>& start) {
    if (unread(series, reader) == 0) add(series, start());
    Kept& kept = kept_[series];
    return kept.runs[kept.read[reader]++];
  }

  int64_t unread(const Series& series, const std::string& reader) {
    Kept& kept = kept_[series];
    return std::ssize(kept.runs) - kept.read[reader];
  }

 private:
  struct Kept {
    std::deque<CommandRun> runs;
    std::map<std::string, int64_t> read;
  };

  std::map<Series, Kept> kept_;
};

}  // namespace abba::tuner
