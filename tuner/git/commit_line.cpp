#include "tuner/git/commit_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

namespace abba::tuner {

std::vector<Commit> commit_line(const std::filesystem::path& repository, const std::string& good,
                                const std::string& bad) {
  if (good == kWorkingTree || bad == kWorkingTree) {
    throw std::invalid_argument("a bisection is between commits; commit the working tree first");
  }
  const Revision first = resolve_ref(repository, good), last = resolve_ref(repository, bad);
  if (first.commit == last.commit) {
    throw std::invalid_argument(
        fmt::format("'{:.100}' and '{:.100}' are the same commit", good, bad));
  }
  struct Entry {
    Words parents;
    std::string subject;
  };
  std::map<std::string, Entry> between;
  for (const std::string& text :
       Git(first.root)
           .list({"log", "-z", "--no-show-signature", "--ancestry-path", "--format=%H %P%n%s",
                  first.commit + ".." + last.commit, "--"})) {
    const size_t newline = text.find('\n');
    std::istringstream ids(text.substr(0, newline));
    std::string id;
    ids >> id;
    between[id] = {Words(std::istream_iterator<std::string>(ids), {}), text.substr(newline + 1)};
  }
  if (between.empty()) {
    throw std::invalid_argument(fmt::format(
        "'{:.100}' is not an ancestor of '{:.100}', as far as this clone's history goes; name the "
        "older commit first",
        good, bad));
  }

  std::vector<Commit> line;
  for (std::string id = last.commit; id != first.commit;) {
    const auto& [parents, subject] = between.at(id);
    line.push_back({id, subject, parents.size() > 1});
    id = *std::ranges::find_if(parents, [&](const std::string& parent) {
      return parent == first.commit || between.contains(parent);
    });
  }
  line.push_back({first.commit});
  std::ranges::reverse(line);
  return line;
}

}  // namespace abba::tuner
