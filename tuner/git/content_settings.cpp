#include "tuner/git/content_settings.hpp"

#include <fstream>
#include <map>

#include "base/json_text.hpp"
#include "tuner/git/git.hpp"

namespace abba::tuner {
namespace {

// As they are in effect in the checkout, whichever file sets them.
std::map<std::string, std::string> content_settings_of(const Git& git) {
  constexpr const char* kKeys =
      R"(^(filter\.|lfs\.storage$|core\.(autocrlf|eol|symlinks|filemode|attributesfile)$))";
  std::map<std::string, std::string> settings;
  try {
    for (const std::string& entry : git.list({"config", "-z", "--get-regexp", kKeys})) {
      const size_t end = entry.find('\n');
      settings[entry.substr(0, end)] = end == std::string::npos ? "true" : entry.substr(end + 1);
    }
  } catch (const GitFailed&) {
    // None is set.
  }
  return settings;
}

}  // namespace

std::string copy_content_settings(const std::filesystem::path& source,
                                  const std::filesystem::path& target) {
  // A filter may need what only the user's checkout has, such as a key. LFS finds its objects
  // through the alternates, and in the user's checkout would fetch.
  constexpr const char* kInSource =
      R"sh(cd "$(git config abba.source)" && unset GIT_DIR GIT_WORK_TREE && )sh";
  const Git user(source), git(target);
  const std::filesystem::path theirs = source / user({"rev-parse", "--git-common-dir"});
  git({"config", "abba.source", source});
  std::string summary;
  for (auto [key, value] : content_settings_of(user)) {
    const bool is_command = key.starts_with("filter.") && !key.ends_with(".required");
    if (is_command && !value.empty() && !key.starts_with("filter.lfs.")) value.insert(0, kInSource);
    if (key == "lfs.storage") value = theirs / value;
    git({"config", key, value});
    summary.append(key).append(" = ").append(value).append("\n");
  }
  if (std::filesystem::exists(theirs / "info/attributes")) {
    const std::string attributes =
        base::read_text_file(theirs / "info/attributes", base::kMostJsonBytes);
    std::filesystem::create_directories(target / ".git/info");
    std::ofstream(target / ".git/info/attributes") << attributes;
    summary += attributes;
  }
  return summary;
}

}  // namespace abba::tuner
