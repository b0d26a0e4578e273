#include "decode/model/unsupported.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace abba::decode {

void Unsupported::add(std::string finding) {
  constexpr size_t kMostFindings = 32;
  if (std::ranges::count(findings_, finding) > 0) return;
  if (findings_.size() < kMostFindings) {
    findings_.push_back(std::move(finding));
  } else {
    ++left_out_;
  }
}

void Unsupported::refuse_after(const std::function<void()>& read) const {
  try {
    read();
  } catch (const std::invalid_argument&) {
    if (findings_.empty()) throw;
  }
  if (findings_.empty()) return;
  throw std::invalid_argument(
      fmt::format("{}{}", fmt::join(findings_, ". Also, "),
                  left_out_ > 0 ? fmt::format(". And {} more", left_out_) : ""));
}

}  // namespace abba::decode
