#include "decode/model/architecture.hpp"

#include <algorithm>
#include <stdexcept>

namespace abba::decode {

const ArchitectureRules& rules_of(Architecture architecture) {
  for (const ArchitectureRules* rules : kArchitectures) {
    if (rules->architecture == architecture) return *rules;
  }
  throw std::logic_error("an architecture is not in kArchitectures");
}

std::string_view name_of(Part part, std::span<const PartName> own,
                         std::span<const PartName> usual) {
  for (const std::span<const PartName> names : {own, usual}) {
    const auto found = std::ranges::find(names, part, &PartName::part);
    if (found != names.end()) return found->name;
  }
  return {};
}

std::string list_in_words(std::span<const std::string_view> names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text.append(i + 1 == names.size() ? " and " : ", ");
    text.append(names[i]);
  }
  return text;
}

}  // namespace abba::decode
