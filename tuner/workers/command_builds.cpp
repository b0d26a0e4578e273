#include "tuner/workers/command_builds.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/cache_folder.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;
using base::Json;

// The hash of the program that a command starts with, where that is plain to see.
std::string hash_of_program(const CommandLine& line, const Space& space) {
  if (!line) return "";
  Values blanks;
  for (const std::string& name : line.words[0].names()) blanks[name] = "{}";
  std::string program = line.words[0].fill(blanks);
  if (line.shell) std::istringstream(program) >> program;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path == nullptr || program.find('/') != program.npos ? "." : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path file = space.folder / folder / program;
    if (std::error_code error;
        fs::is_regular_file(file, error) && access(file.c_str(), R_OK) == 0) {
      return hash_of_file(file);
    }
  }
  return "";
}

// A rebuild gets a folder of its own, since another run may be timing the one before.
struct Generation {
  fs::path entry;
  int number = 0;

  fs::path path(const std::string& name) const {
    return entry / (number == 0 ? name : fmt::format("{}-{}", name, number));
  }
  fs::path products() const { return path("products"); }
  fs::path done() const { return path("done"); }
};

Generation first_unbuilt(const fs::path& entry) {
  Generation generation{entry};
  while (fs::exists(generation.done())) ++generation.number;
  return generation;
}

}  // namespace

std::string hash_of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string hashes, chunk(size_t{1} << 20, '\0');
  while (file) {
    file.read(chunk.data(), std::ssize(chunk));
    hashes += hash_of({chunk.data(), static_cast<size_t>(file.gcount())});
    check_interrupt();
  }
  if (file.eof()) return hash_of(hashes);
  throw std::invalid_argument(
      fmt::format("cannot read '{}': {}", path.string(), std::strerror(errno)));
}

Builds::Builds(const Space& space, bool fresh, const std::string& commit)
    : space_(space), fresh_(fresh), sources_(hash_sources()) {
  build_inputs_ = hash_of(base::to_text(sources_) + hash_of_program(space.build, space));
  fingerprint_ = hash_of(build_inputs_ + hash_of_program(space.command, space));
  build_inputs_ += commit;
}

Builds::Hashes Builds::hash_sources() const {
  Hashes hashes;
  for (const std::string& source : space_.sources) {
    const fs::path path = space_.folder / source;
    if (fs::is_regular_file(path)) {
      hashes[source] = hash_of_file(path);
      continue;
    }
    if (!fs::is_directory(path)) {
      throw std::invalid_argument(
          fmt::format("'sources' has '{}', which is no file or folder", path.string()));
    }
    for (fs::recursive_directory_iterator entry(path); entry != end(entry); ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        hashes[source / entry->path().lexically_relative(path)] = hash_of_file(entry->path());
      }
    }
  }
  return hashes;
}

fs::path Builds::products(Values values, Execution execution, const std::string& name,
                          const Host& host) const {
  values["build"] = "{build}";
  const Json key = {build_inputs_, space_.folder.string(), space_.build.fill(values)};
  const fs::path entry = base::cache_folder("builds") / hash_of(base::to_text(key));
  if (const auto used = used_.find(entry); used != used_.end() && fs::exists(used->second))
    return used->second;
  std::optional<base::FileLock> lock;
  if (fresh_ || first_unbuilt(entry).number == 0) {
    fs::create_directories(entry);
    lock.emplace(entry / "lock").take();
  }
  const Generation next = first_unbuilt(entry);
  if (!fresh_ && next.number > 0) {
    host.say(fmt::format("reusing an earlier build of {}{}", name,
                         std::exchange(reused_any_, true)
                             ? ""
                             : "; only 'sources' are watched for changes, and --fresh rebuilds"));
    return used_[entry] = Generation{entry, next.number - 1}.products();
  }

  host.detail("building " + name);
  const fs::path folder = next.products();
  fs::remove_all(folder);
  fs::create_directory(folder);
  values["build"] = folder;
  execution.arguments = space_.build.fill(values);
  execute(execution);
  if (const Hashes now = hash_sources(); now != sources_) {
    const auto [before, after] = std::ranges::mismatch(sources_, now);
    const bool added = after != now.end() && !sources_.contains(after->first);
    throw std::runtime_error(
        fmt::format("'{}' changed during the run; 'sources' must name only what the build reads",
                    added ? after->first : before->first));
  }
  std::ofstream(next.done()) << base::to_text(key) << '\n';
  return used_[entry] = folder;
}

}  // namespace abba::tuner
