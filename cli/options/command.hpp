#pragma once

// A subcommand is a list of options and a function. Only parser.cpp includes CLI11, which is slow
// to compile.

#include <optional>
#include <string>
#include <vector>

#include "results/json.hpp"

namespace abba::cli {

using results::Json;

enum ExitStatus { kFine = 0, kGateFailed = 1, kBadInput = 2, kCouldNotMeasure = 3 };

struct Option {
  enum class Type { kFlag, kText, kCount, kNumber, kDuration, kPercentage };
  enum class Arity { kOne, kRepeated, kValueOptional };

  std::string name;  // "--db", or "run" for a positional.
  Type type = Type::kText;
  std::string placeholder;  // Words between bars, as in "keep|tolerate", are the only values.
  std::string help;
  std::string fallback;  // As it would be typed.
  int64_t least = 0;     // For a count.
  Arity arity = Arity::kOne;

  // "max_variants" for --max-variants.
  std::string key() const;
  // Durations become seconds, and percentages fractions. Throws std::invalid_argument.
  Json parse(const std::string& text) const;
};
using Options = std::vector<Option>;
using Type = Option::Type;
using Arity = Option::Arity;

Options operator+(Options first, const Options& second);

// Parsed values by key. An option with no value and no fallback is null, or an empty list.
struct Arguments {
  Json values = Json::object();
  Json given = Json::object();      // Those that the user typed.
  std::vector<std::string> passed;  // See Command::passes.

  bool flag(const char* key) const { return values.value(key, Json()) == true; }
  std::string text(const char* key) const { return results::text_or_empty(values.at(key)); }
  template <class T>
  T get(const char* key) const {
    return values.at(key).get<T>();
  }
  template <class T>
  std::optional<T> maybe(const char* key) const {
    return results::maybe<T>(values.at(key));
  }
};

// The parser refuses a command line that breaks one.
struct Rule {
  enum class Kind { kExcludes, kNeeds };

  std::string option;
  Kind kind = Kind::kExcludes;
  std::vector<std::string> others;
};

struct Command {
  std::string name, summary, example;
  Options options;
  ExitStatus (*run)(const Arguments&) = nullptr;
  std::string passes;  // Arguments with this prefix are handed on unparsed; for "--", all after it.
  std::vector<Command> subcommands;
  std::vector<Rule> rules;
};

// Runs the command that the arguments name, or prints the help. Throws std::invalid_argument.
int parse_and_run(const std::vector<Command>& commands, int argc, char** argv);

Command tune_command();
Command compare_command();
Command bisect_command();
Command calibrate_command();
Command decode_command();
Command verify_command();
Command kernel_command();
Command bench_command();
Command profile_command();
Command doctor_command();
Command dispatch_command();
Command dispatch_check_command();
Command dispatch_diff_command();
Command nightly_command();
Command merge_command();
Command report_command();
Command runs_command();
Command show_command();
Command import_command();
Command export_command();

}  // namespace abba::cli
