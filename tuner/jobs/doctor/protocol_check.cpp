#include "tuner/jobs/doctor/protocol_check.hpp"

#include <fmt/format.h>

#include "base/child_process.hpp"
#include "results/json.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

using sdk::Json;
using Result = Finding::Result;

// Unusual ids, which a worker that counts its own replies does not hit.
enum Id : int64_t { kDescribe = 101, kFirstPrepare = 205, kSecondPrepare = 309, kUnknown = 413 };

struct Transcript {
  std::map<int64_t, Json> replies;
  std::string near_miss;  // Why a line that looked like the description was no reply.
  std::string last_said, ending;
  bool exited = false, spans_lines = false;

  bool answered(Id id) const { return replies.contains(id); }
  bool refused(Id id) const { return !replies.at(id).value("error", Json()).is_null(); }

  // Returns whether it was a reply.
  bool hear(const std::string& line, bool on_output) {
    const bool describes = line.find("workload") != std::string::npos &&
                           line.find("sites") != std::string::npos && line.starts_with('{');
    std::string miss;
    try {
      const Json json = base::parse_json(line.substr(std::min(line.find('{'), line.size())));
      const Json id = json.value("id", Json());
      if (json.contains("op") && !describes) return false;  // An echo of the request.
      for (const Id asked : {kDescribe, kFirstPrepare, kSecondPrepare, kUnknown}) {
        if (on_output && id == asked) return replies.emplace(asked, json).second;
      }
      miss = on_output ? fmt::format("its 'id' is {:.40}; a reply repeats its request's, here {}",
                                     id.is_null() ? "missing" : base::to_text(id), +kDescribe)
                       : "it came on standard error; replies go to standard output";
    } catch (const std::invalid_argument& error) {
      miss = fmt::format("it is not one line of JSON ({})", error.what());
    }
    if (describes) near_miss = "the reply to 'describe' was taken for log text: " + miss;
    if (line == "{" && on_output) spans_lines = true;
    return false;
  }
};

Transcript converse(const std::vector<std::string>& command, const sdk::Cell& cell,
                    const Timeouts& timeouts,
                    const std::function<void(const std::string&)>& on_log_line) {
  Transcript heard;
  const auto hear = [&](const std::string& line, bool on_output) {
    if (heard.hear(line, on_output) || line.empty()) return;
    heard.last_said = fmt::format("; it last said: {:.300}", line);
    if (on_log_line) on_log_line(line);
  };
  base::ChildProcess child(command, [&](const std::string& line) { hear(line, false); });
  for (const auto& [id, op] : {std::pair{kDescribe, "describe"},
                               {kFirstPrepare, "prepare"},
                               {kSecondPrepare, "prepare"},
                               {kUnknown, "no-such-op"}}) {
    const Json request = {{"id", id}, {"op", op}, {"cell", cell}, {"plan", Json::object()}};
    child.send(base::to_text(request) + '\n');
  }
  constexpr double kSecondsToSend = 0.2, kSecondsToExit = 5;
  double deadline = steady_seconds() + timeouts.setup;
  for (bool over = false; !over;) {
    over = child.exit_status() || steady_seconds() > deadline;  // One more round, for the rest.
    const double pause = steady_seconds() + kSecondsToSend;
    while (const auto line = child.read_line(pause)) hear(*line, true);
    child.close_input();
    if (heard.answered(kUnknown) || !heard.near_miss.empty()) {
      deadline = std::min(deadline, steady_seconds() + kSecondsToExit);
    }
  }
  heard.exited = child.exit_status().has_value();
  heard.ending = heard.exited ? base::describe_exit(child.exit_status().value_or(0))
                              : fmt::format("was silent for {:g} s", timeouts.setup);
  return heard;
}

Finding judge_prepare(const Transcript& heard) {
  const auto failure = [](const std::string& why) {
    return Finding{"handles", Result::kFailed, why};
  };
  for (const Id id : {kFirstPrepare, kSecondPrepare}) {
    const char* what = id == kFirstPrepare
                           ? "'prepare' with an empty plan, which means the defaults"
                           : "a second 'prepare'; abba holds two instances at once";
    if (!heard.answered(id)) {
      return failure(fmt::format("it {} at {}{}", heard.ending, what, heard.last_said));
    }
    if (heard.refused(id)) {
      return failure(fmt::format("it answered {:.300} to {}",
                                 base::to_text(heard.replies.at(id)["error"]), what));
    }
    if (!heard.replies.at(id).value("handle", Json()).is_number_integer()) {
      return failure("the reply to 'prepare' needs a 'handle' that is a whole number");
    }
  }
  if (heard.replies.at(kFirstPrepare)["handle"] == heard.replies.at(kSecondPrepare)["handle"]) {
    return {
        "handles", Result::kWarning,
        "two instances of one plan got the same handle; each 'prepare' should make a fresh one"};
  }
  return {"handles", Result::kOk, "two instances at once"};
}

}  // namespace

Json check_protocol(const std::vector<std::string>& command, const sdk::Cell& cell,
                    const Timeouts& timeouts,
                    const std::function<void(const std::string&)>& on_log_line,
                    Findings& findings) {
  const Transcript heard = converse(command, cell, timeouts, on_log_line);
  std::string why;
  if (!heard.answered(kDescribe)) {
    why = fmt::format("it {} without answering 'describe'{}", heard.ending, heard.last_said);
    if (heard.spans_lines) why = "its JSON spans several lines; a reply is one line";
    if (!heard.near_miss.empty()) why = heard.near_miss;
  } else if (heard.refused(kDescribe)) {
    why = fmt::format("it answered {:.600} to 'describe'",
                      base::to_text(heard.replies.at(kDescribe)["error"]));
  }
  if (!why.empty()) {
    findings.push_back({"replies", Result::kFailed, why});
    return {};
  }
  findings.push_back({"replies", Result::kOk, "one line each, with the request's id"});
  findings.push_back(judge_prepare(heard));
  if (findings.back().result == Result::kFailed) return heard.replies.at(kDescribe);

  const bool refuses = heard.answered(kUnknown) && heard.refused(kUnknown);
  findings.push_back(
      refuses ? Finding{"unknown requests", Result::kOk, "refused"}
              : Finding{"unknown requests", Result::kWarning,
                        R"(answer them with {"id": ..., "error": "why", "kind": "unsupported"})"});
  findings.push_back(heard.exited ? Finding{"exit", Result::kOk, "when its input closes"}
                                  : Finding{"exit", Result::kWarning,
                                            "it should exit when its input closes; abba waits 5 s "
                                            "at each restart, and then kills it"});
  return heard.replies.at(kDescribe);
}

}  // namespace abba::tuner
