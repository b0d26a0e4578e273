#pragma once

// What a file asks for and abba lacks. Readers note each and read on, so that one message has all.

#include <functional>
#include <string>
#include <vector>

namespace abba::decode {

class Unsupported {
 public:
  void add(std::string finding);

  // Runs `read`, and then refuses if anything was added. An error that `read` throws after a
  // finding may only follow from it, so the findings take its place.
  void refuse_after(const std::function<void()>& read) const;

 private:
  std::vector<std::string> findings_;
  size_t left_out_ = 0;
};

}  // namespace abba::decode
