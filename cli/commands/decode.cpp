#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "tuner/jobs/single_jobs.hpp"

namespace abba::cli {
namespace {

// Takes "1,2,3", and a list as Python or a shell prints it.
std::vector<int32_t> parse_ids(std::string_view text) {
  constexpr std::string_view kSeparators = ", []\t\r\n";
  std::vector<int32_t> ids;
  for (size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), ids.emplace_back());
    if (error != std::errc() || end != word.end() || ids.back() < 0) {
      throw std::invalid_argument(fmt::format("--prompt-ids: '{:.40}' is not a token id", word));
    }
    at = text.find_first_not_of(kSeparators, at + word.size());
  }
  if (ids.empty()) throw std::invalid_argument("--prompt-ids has no token id");
  return ids;
}

// Several prompts set the batch. One is given to every sequence.
std::vector<std::vector<int32_t>> prompts_for(const Arguments& arguments, sdk::Cell& cell) {
  constexpr int64_t kMostSequences = 4096;
  std::vector<std::vector<int32_t>> prompts;
  for (const auto& ids : arguments.get<std::vector<std::string>>("prompt_ids")) {
    prompts.push_back(parse_ids(ids));
  }
  if (prompts.empty()) return prompts;
  if (!arguments.given.contains("batch")) cell.batch = std::ssize(prompts);
  if (cell.batch > kMostSequences) {
    throw std::invalid_argument(fmt::format("--batch is above {}", kMostSequences));
  }
  if (prompts.size() == 1) prompts.resize(cell.batch, prompts.front());
  if (std::ssize(prompts) != cell.batch) {
    throw std::invalid_argument(
        fmt::format("{} prompts do not fit a batch of {}", prompts.size(), cell.batch));
  }
  return prompts;
}

void print_decoded(const tuner::DecodeOutcome& outcome, bool as_json) {
  const sdk::Description& description = outcome.description;
  const sdk::Decoded& decoded = outcome.decoded;
  if (as_json) {
    return print_json({{"model", description.workload},
                       {"seeded", description.seeded},
                       {"environment", description.environment},
                       {"plan", outcome.plan.plan},
                       {"fallbacks", outcome.plan.fallbacks},
                       {"tokens", decoded.tokens},
                       {"bits", decoded.bits},
                       {"tokens_per_second", results::or_null(outcome.tokens_per_second)},
                       {"roofline_fraction", results::or_null(outcome.roofline_fraction)},
                       {"flop_rate", results::or_null(outcome.arithmetic.flop_rate)},
                       {"peak_fraction", results::or_null(outcome.arithmetic.peak_fraction)}});
  }
  print_line(fmt::format("{}{} on {}", description.workload,
                         description.seeded ? " (seeded random weights)" : "",
                         description.environment.at("device")));
  for (size_t i = 0; i < decoded.tokens.size(); ++i) {
    print_line(fmt::format("sequence {}: {}", i, fmt::join(decoded.tokens[i], ",")));
    if (i < decoded.bits.size()) print_line("  bits " + decoded.bits[i]);
  }
  if (outcome.tokens_per_second) {
    print_line(
        throughput(*outcome.tokens_per_second, outcome.roofline_fraction, outcome.arithmetic));
  }
}

ExitStatus run_decode(const Arguments& arguments) {
  sdk::Cell cell = cell_of(arguments);
  const sdk::DecodeRequest request{arguments.get<int64_t>("steps"), prompts_for(arguments, cell),
                                   arguments.maybe<int64_t>("prompt_pass"),
                                   arguments.text("logits")};
  tuner::Host host = terminal_host();
  print_decoded(
      tuner::decode(host, worker_of(arguments), cell, plan_of(arguments, "plan"), request),
      arguments.flag("json"));
  return kFine;
}

}  // namespace

Command decode_command() {
  const Options own = {
      {"--plan", Type::kText, "NAME_OR_FILE", "A plan's name, a dispatch table or a plan file",
       "default"},
      {"--steps", Type::kCount, "N", "Tokens to generate", "32", 1},
      {"--prompt-ids", Type::kText, "1,2,3",
       "The prompt of every sequence; repeat it to give each its own", "", 0, Arity::kRepeated},
      {"--prompt-pass", Type::kCount, "N", "The most prompt tokens in one pass", "", 1},
      {"--logits", Type::kText, "FILE", "Write raw fp32 logits, [step][sequence][vocabulary]"}};
  return {"decode", "Decode with a plan, and print tokens, hashes and speed; records nothing",
          "abba decode --model bonsai-mini --plan table.json --prompt-ids 1,2,3 --steps 16",
          own + cell_options() + worker_option() + worker_options() + store_options(), run_decode};
}

}  // namespace abba::cli
