#pragma once

#include <optional>
#include <string>

namespace abba::base {

// Text that comes in pieces, and leaves in lines.
struct LineBuffer {
  static constexpr size_t kMostLineBytes = size_t{64} << 20;

  std::string text;
  size_t searched = 0;  // So much of it is known to have no newline.

  // Without its newline. An overlong line comes in pieces, and an unfinished one once `ended`.
  std::optional<std::string> take_line(bool ended) {
    const size_t end = text.find('\n', searched);
    searched = text.size();
    const bool cut = (ended && !text.empty()) || text.size() > kMostLineBytes;
    if (end == std::string::npos && !cut) return std::nullopt;
    std::string line = text.substr(0, end);
    text.erase(0, line.size() + 1);
    searched = 0;
    return line;
  }
};

}  // namespace abba::base
