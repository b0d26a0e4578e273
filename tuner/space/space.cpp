#include "tuner/space/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace abba::tuner {
namespace {

using base::ConfigValue;

Parameter parameter_of(const ConfigValue& typed) {
  Parameter parameter{typed.key()};
  constexpr size_t kMostLetters = 64;
  if (!is_identifier(parameter.name) || parameter.name.size() > kMostLetters) {
    typed.refuse(fmt::format("needs a name of up to {} letters, digits and _", kMostLetters));
  }
  for (const char* taken : {"build", "true", "false", "True", "False", "and", "or", "not"}) {
    if (parameter.name == taken) typed.refuse("has a name that is reserved");
  }
  std::set<std::string> seen;
  for (const ConfigValue& value : typed.items()) {
    if (!seen.insert(value.spelling()).second) value.refuse("repeats an earlier value");
    parameter.spellings.push_back(value.spelling());
    parameter.values.push_back(value.json());
  }
  if (seen.empty() || seen.size() > kMostValues) {
    typed.refuse(fmt::format("takes a list of 1 to {} values", kMostValues));
  }
  return parameter;
}

// Checks each placeholder, and keeps track of those that are used.
class Placeholders {
 public:
  explicit Placeholders(const Space& space) {
    for (const Parameter& parameter : space.parameters) known_.push_back(parameter.name);
    known_.insert(known_.end(), {"batch", "context"});
  }
  void allow(std::string name) { known_.push_back(std::move(name)); }
  bool used(const std::string& name) const { return used_.contains(name); }

  Template text(const ConfigValue& typed, const std::string& text) {
    Template result = Template::parse(text);
    for (const std::string& name : result.names()) {
      used_.insert(name);
      if (std::ranges::find(known_, name) != known_.end()) continue;
      if (name == "build") typed.refuse("has {build}, but the space has no 'build'");
      typed.refuse(fmt::format(
          "has {{{0:.100}}}, which is no parameter; the nearest is {{{1}}}, and {{{{{0:.100}}}}} "
          "keeps the braces",
          name, base::nearest_word(name, known_)));
    }
    return result;
  }

  CommandLine command(const ConfigValue& typed) {
    if (!typed.is_list()) return {{text(typed, typed.text())}, /*shell=*/true};
    CommandLine line;
    for (const ConfigValue& word : typed.items()) line.words.push_back(text(word, word.spelling()));
    if (!line) typed.refuse("is empty");
    return line;
  }

 private:
  ConfigValue::Words known_;
  std::set<std::string> used_;
};

Source source_of(const ConfigValue& typed, Source (*parse)(const std::string&)) {
  const std::string text = typed.text();
  try {
    return parse(text);
  } catch (const std::invalid_argument& error) {
    typed.refuse(error.what());
  }
}

void read_commands(const ConfigValue& file, Space& space) {
  Placeholders placeholders(space);
  for (const ConfigValue& source : file["sources"].items()) space.sources.push_back(source.text());
  if (file["build"]) {
    placeholders.allow("build");
    space.build = placeholders.command(file["build"]);
    if (!placeholders.used("build")) {
      file["build"].refuse("must put its products in the folder {build}, or variants share them");
    }
    if (space.sources.empty()) {
      file["sources"].refuse("is missing; a cached build is reused until these files change");
    }
  }
  space.command = placeholders.command(file["command"]);
  for (const ConfigValue& variable : file["environment"].members()) {
    if (!is_identifier(variable.key())) variable.refuse("is no name for a variable");
    space.environment[variable.key()] = placeholders.text(variable, variable.spelling());
  }
  for (const Parameter& parameter : space.parameters) {
    if (parameter.values.size() == 1 || placeholders.used(parameter.name)) continue;
    file["parameters"][parameter.name].refuse(fmt::format(
        "is passed nowhere; put {{{}}} in 'command', 'environment' or 'build'", parameter.name));
  }
  if (space.bits_from && space.bits_from->kind == Source::Kind::kFile) {
    placeholders.text(file["bits_from"], space.bits_from->argument);
  }
  for (const char* axis : {"batch", "context"}) {
    const bool is_parameter = std::ranges::count(space.parameters, axis, &Parameter::name) > 0;
    if (placeholders.used(axis) && !is_parameter) space.takes.emplace_back(axis);
  }
  const Template reference = Template::parse(space.tolerance ? space.tolerance->reference : "");
  for (const std::string& name : reference.names()) {
    if (std::ranges::count(space.takes, name) > 0) continue;
    file["tolerance"]["reference"].refuse(fmt::format(
        "has {{{:.100}}}; it may have only a {{batch}} or {{context}} that the command takes",
        name));
  }
}

void read_objective(const ConfigValue& file, Space& space) {
  for (const ConfigValue& weight : file["weights"].members()) {
    const double value = space.weights[weight.key()] = weight.number();
    if (!(value > 0 && value <= kMostWeight)) weight.refuse("takes a number above 0, up to 1e9");
  }
  for (const ConfigValue& limit : file["limits"].items()) {
    if (space.weights.empty()) limit.refuse("needs 'weights', to name what should improve");
    if (space.limits.emplace_back(limit.text()).find('=') != std::string::npos) continue;
    limit.refuse("takes FIGURE=PERCENT, FIGURE<=VALUE or FIGURE>=VALUE");
  }
}

// The first that agrees with what "default" names.
size_t default_of(const ConfigValue& typed, const Space& space) {
  if (!typed) return 0;
  ConfigValue::Words names;
  for (const Parameter& parameter : space.parameters) names.push_back(parameter.name);
  typed.allow_keys(names);
  std::map<size_t, uint32_t> wanted;
  for (size_t i = 0; i < names.size(); ++i) {
    const ConfigValue value = typed[names[i]];
    if (!value) continue;
    const auto& values = space.parameters[i].values;
    const auto found = std::ranges::find(values, value.json());
    if (found == values.end()) value.refuse("is not among that parameter's values");
    wanted[i] = static_cast<uint32_t>(found - values.begin());
  }
  const auto found = std::ranges::find_if(space.combinations, [&](const Combination& one) {
    return std::ranges::all_of(wanted, [&](auto item) { return one[item.first] == item.second; });
  });
  if (found == space.combinations.end()) typed.refuse("breaks the constraints");
  return found - space.combinations.begin();
}

}  // namespace

std::string Space::name_of(const Combination& combination) const {
  std::string text;
  for (const auto& [parameter, value] : values_of(combination)) {
    text.append(text.empty() ? "" : ",").append(parameter).append("=").append(value);
  }
  return text;
}

Values Space::values_of(const Combination& combination) const {
  Values values;
  for (size_t i = 0; i < parameters.size(); ++i) {
    values[parameters[i].name] = parameters[i].spellings[combination[i]];
  }
  return values;
}

std::string objection_to(Better better, const Source& figure_from) {
  if (figure_from.is_bare_number() == (better != Better::kUnsaid)) return "";
  return better == Better::kUnsaid ? "is missing; say whether higher or lower is better"
                                   : "is only for a figure from json: or regex:";
}

Space parse_space(const ConfigValue& file) {
  file.allow_keys({"name", "device", "parameters", "default", "constraints", "command",
                   "environment", "build", "sources", "figure_from", "better", "bits_from",
                   "tolerance", "weights", "limits"});
  Space space;
  if (file["name"]) space.name = file["name"].text();
  if (file["device"]) space.device = file["device"].text();
  for (const ConfigValue& parameter : file["parameters"].members()) {
    space.parameters.push_back(parameter_of(parameter));
  }
  if (space.parameters.empty() || space.parameters.size() > kMostParameters) {
    file["parameters"].refuse(
        fmt::format(R"(takes 1 to {} parameters, as in {{"threads": [1, 2]}})", kMostParameters));
  }

  if (file["figure_from"]) space.figure_from = source_of(file["figure_from"], parse_figure_source);
  if (file["bits_from"]) space.bits_from = source_of(file["bits_from"], parse_bits_source);
  if (const ConfigValue better = file["better"]) {
    space.better =
        better.choice({"higher", "lower"}) == "higher" ? Better::kHigher : Better::kLower;
  }
  if (const std::string why = objection_to(space.better, space.figure_from); !why.empty()) {
    file["better"].refuse(why);
  }
  if (const ConfigValue tolerance = file["tolerance"]) {
    if (!space.bits_from) tolerance.refuse("needs 'bits_from' to name the numbers");
    space.tolerance = parse_tolerance(tolerance);
  }
  read_commands(file, space);
  read_objective(file, space);
  space.combinations = allowed_combinations(space.parameters, file);
  space.default_combination = default_of(file["default"], space);
  space.names_default = static_cast<bool>(file["default"]);
  return space;
}

Space read_space(const std::filesystem::path& path) {
  Space space = parse_space(base::read_config_file(path));
  if (space.name.empty()) space.name = path.stem();
  space.folder = std::filesystem::absolute(path).lexically_normal().parent_path();
  return space;
}

}  // namespace abba::tuner
