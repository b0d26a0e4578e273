#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace abba::tuner {

using Words = std::vector<std::string>;

// `command`, which may begin with NAME=VALUE, as it runs in `folder`. The variables by which a git
// hook points at the user's repository and index are removed.
Words command_in(const std::filesystem::path& folder, const Words& command);

class GitFailed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs git in one folder, without hooks and without refreshing the index.
class Git {
 public:
  explicit Git(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The output, less its last newline. Throws GitFailed with git's own words.
  std::string operator()(const Words& arguments, const std::string& input = "") const;
  std::optional<std::string> attempt(const Words& arguments) const;
  // The entries that a command with -z prints.
  Words list(const Words& arguments) const;

 private:
  std::filesystem::path folder_;
};

// The ref that stands for the working tree. Git allows no ref of this name.
inline constexpr std::string_view kWorkingTree = ".";

// A state of the user's repository.
struct Revision {
  std::filesystem::path root;  // Of the user's checkout.
  std::string ref;             // As typed.
  std::string commit;          // For the working tree, HEAD.

  bool is_working_tree() const { return ref == kWorkingTree; }
  std::string name() const {
    return is_working_tree() ? "the working tree" : ref == commit ? ref.substr(0, 12) : ref;
  }
};

// Throws std::invalid_argument unless `folder` is in a checkout where `ref` names a commit.
Revision resolve_ref(const std::filesystem::path& folder, const std::string& ref);

}  // namespace abba::tuner
