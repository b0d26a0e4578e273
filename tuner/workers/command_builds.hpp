#pragma once

#include "tuner/space/space.hpp"
#include "tuner/workers/command_execution.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

// Both give 32 hexadecimal digits. The second throws std::invalid_argument.
std::string hash_of(std::string_view text);
std::string hash_of_file(const std::filesystem::path& path);

// A space's sources, and what is built from them: a folder in ~/.cache/abba/builds for each build
// command that the values give, so parameters that the build does not use share one.
class Builds {
 public:
  // With `fresh`, nothing that an earlier run built is used. Nor is what another `commit` built,
  // since `sources` may leave out a file that it changed.
  Builds(const Space& space, bool fresh, const std::string& commit);

  // Of the sources, and of the programs that the commands start with.
  const std::string& fingerprint() const { return fingerprint_; }

  // Runs `execution` with the space's build command, unless its products are cached, and returns
  // their folder. The first call for each build says which it is, of the variant `name`.
  std::filesystem::path products(Values values, Execution execution, const std::string& name,
                                 const Host& host) const;

 private:
  using Hashes = std::map<std::string, std::string>;
  Hashes hash_sources() const;

  const Space& space_;
  bool fresh_;
  mutable std::map<std::filesystem::path, std::filesystem::path>
      used_;  // Products, by cache entry.
  mutable bool reused_any_ = false;
  Hashes sources_;
  std::string build_inputs_, fingerprint_;
};

}  // namespace abba::tuner
