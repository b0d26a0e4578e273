#pragma once

#include "tuner/space/space.hpp"
#include "tuner/workers/command_execution.hpp"

namespace abba::tuner {

// Both give 32 hexadecimal digits. The second throws std::invalid_argument.
std::string hash_of(std::string_view text);
std::string hash_of_file(const std::filesystem::path& path);

// A space's sources, and what is built from them: a folder in ~/.cache/abba/builds for each build
// command that the values give, so parameters that the build does not use share one.
class Builds {
 public:
  explicit Builds(const Space& space);

  // Of the sources, and of the programs that the commands start with.
  const std::string& fingerprint() const { return fingerprint_; }

  // Runs `execution` with the space's build command, unless its products are cached, and returns
  // their folder. Calls `before_building` first, if there is work to do.
  std::filesystem::path products(Values values, Execution execution,
                                 const std::function<void()>& before_building) const;

 private:
  using Hashes = std::map<std::string, std::string>;
  Hashes hash_sources() const;

  const Space& space_;
  Hashes sources_;
  std::string build_inputs_, fingerprint_;
};

}  // namespace abba::tuner
