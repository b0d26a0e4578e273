#pragma once

// The JSON in a program's output, whatever the program logs around it or between its lines.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/json.hpp"

namespace abba::results {

inline constexpr size_t kMostDocuments = 100'000;

struct JsonOutput {
  // An object or list that is not JSON.
  struct Invalid {
    std::string why;  // It names the line.
    std::string_view text;
  };

  // Objects and lists. Numbers that are not finite, in C's spelling or Python's, are null. One
  // that breaks off has its whole entries.
  std::vector<Json> documents;
  std::vector<Invalid> invalid;
  std::vector<std::string> notices;   // What was passed over: the first of each kind.
  std::optional<Invalid> broken_off;  // The first document that the output ends within.

  // Throws std::invalid_argument if an invalid part holds `word`, and so a result would go missing.
  void refuse_invalid_with(std::string_view word) const;
  // Throws std::invalid_argument with `why`, and with what may have caused it.
  [[noreturn]] void refuse(const std::string& why) const;
};

// Refuses too many documents with std::invalid_argument. `text` must outlive the result.
JsonOutput read_json_output(std::string_view text);

}  // namespace abba::results
