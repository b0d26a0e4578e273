// The input is a space, and after a zero byte what its command prints.

#include "tuner/space/space.hpp"

#include "tests/fuzz/target.hpp"
#include "tuner/workers/command_reading.hpp"

namespace abba::tuner {
namespace {

void load() {
  const std::string_view text = fuzz::input.substr(0, fuzz::input.find('\0'));
  const Space space = parse_space(base::parse_config(text, "space.json"));
  const Combination& combination = space.combinations.at(space.default_combination);
  space.name_of(combination);
  Values values = space.values_of(combination);
  values.insert({{"batch", "1"}, {"context", "512"}, {"build", "folder"}});
  space.command.fill(values);
  if (space.build) space.build.fill(values);
  for (const auto& [name, value] : space.environment) value.fill(values);

  if (text.size() == fuzz::input.size()) return;
  const CommandOutput output{.output = std::string(fuzz::input.substr(text.size() + 1)),
                             .seconds = 1};
  Source source = space.figure_from;
  if (source.kind == Source::Kind::kAuto) source.kind = recognize(output);
  read_figures(source, output);
  if (space.bits_from && space.bits_from->is_bare_number()) read_field(*space.bits_from, output);
}

}  // namespace
}  // namespace abba::tuner

ABBA_FUZZ(abba::tuner::load)
