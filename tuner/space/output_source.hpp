#pragma once

// Where in a command's output its figures and bits are. Refusals are std::invalid_argument.

#include <memory>
#include <string>

namespace re2 {
class RE2;
}

namespace abba::tuner {

struct Source {
  enum class Kind {
    kAuto,
    kWallTime,
    kLlamaBench,
    kGoogleBenchmark,
    kJson,
    kRegex,
    kFile,
    kLlamaBatchedBench,
    kNvbench,
    kHyperfine,
    kPytestBenchmark,
    kVllm
  };

  Kind kind = Kind::kAuto;
  std::string argument;  // What follows the colon.
  std::shared_ptr<const re2::RE2> pattern;

  std::string spelling() const;
  // Only the user knows which way such a figure is better.
  bool is_bare_number() const { return kind == Kind::kJson || kind == Kind::kRegex; }
};

// Their messages follow the name of the option or key, as in "takes ...".
Source parse_figure_source(const std::string& text);
Source parse_bits_source(const std::string& text);

}  // namespace abba::tuner
