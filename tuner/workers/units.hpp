#pragma once

// The units that programs print after their numbers.

#include <optional>
#include <string>
#include <string_view>

namespace abba::tuner {

// The word at the start of `text`, after any spaces, if it is a unit of time or a rate, such as us,
// ms/token, GB/s or TFLOPS, or is only a prefix such as k. Otherwise empty.
std::string_view unit_at(std::string_view text);

// A number in `from`, times this, is in `to`. Nothing if they do not measure the same thing. Both
// come from unit_at().
std::optional<double> conversion(std::string_view from, std::string_view to);

// The first words in a program's output that state a time or a rate; empty if none do.
std::string reported_time_in(std::string_view output);

}  // namespace abba::tuner
