#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/config_file.hpp"
#include "cli/options/command.hpp"

namespace abba::cli {
namespace {

// Accepts anything, unless the option's placeholder lists its values.
CLI::Validator words_of(const Option& option) {
  std::vector<std::string> words;
  std::istringstream placeholder(option.placeholder);
  for (std::string word; std::getline(placeholder, word, '|');) words.push_back(word);
  if (words.size() < 2) return {};
  return CLI::IsMember(std::move(words));
}

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer("Example:\n  " + command.example);
  parser.allow_extras(!command.passes.empty() && command.passes != "--");
  for (const Option& option : command.options) {
    if (option.type == Type::kFlag) {
      // Without a text of its own, a flag's help would list its rules.
      parser.add_flag(option.name)
          ->description(option.help)
          ->option_text(" ")
          ->disable_flag_override();
      continue;
    }
    const std::string note = option.fallback.empty() ? "" : " (default " + option.fallback + ")";
    CLI::Option* declared = parser.add_option(option.name, CLI::callback_t(), option.help + note);
    declared->option_text(option.placeholder)->take_all();
    if (option.arity == Arity::kValueOptional) declared->expected(0, 1);
    if (option.arity == Arity::kRepeated && declared->get_positional()) {
      declared->allow_extra_args();
    }
  }
  for (const Rule& rule : command.rules) {
    CLI::Option* option = parser.get_option(rule.option);
    for (const std::string& name : rule.others) {
      CLI::Option* other = parser.get_option(name);
      rule.kind == Rule::Kind::kNeeds ? option->needs(other) : option->excludes(other);
    }
  }
  for (const Command& subcommand : command.subcommands) declare(parser, subcommand);
}

Arguments collect(const CLI::App& parser, const Command& command) {
  Arguments arguments{.passed = parser.remaining()};
  for (const std::string& extra : arguments.passed) {
    if (!extra.starts_with(command.passes)) {
      throw std::invalid_argument(fmt::format("'{}' is not an option of {}, nor {}NAME=VALUE",
                                              extra, command.name, command.passes));
    }
  }
  for (const Option& option : command.options) {
    const std::vector<std::string>& typed = parser.get_option(option.name)->results();
    Json& value = arguments.values[option.key()];
    if (option.arity == Arity::kRepeated) {
      value = Json::array();
      for (const std::string& text : typed) value.push_back(option.parse(text));
    } else if (!typed.empty()) {
      const bool bare =
          option.arity == Arity::kValueOptional && (typed.back().empty() || typed.back() == "true");
      value = bare ? Json(true) : option.parse(typed.back());
    } else if (!option.fallback.empty()) {
      value = option.parse(option.fallback);
    }
    if (!typed.empty()) arguments.given[option.key()] = value;
  }
  return arguments;
}

ExitStatus run_command(const CLI::App& parser, const Command& command,
                       const std::vector<std::string>& program) {
  Arguments arguments = collect(parser, command);
  if (command.passes == "--") arguments.passed = program;
  for (const Command& subcommand : command.subcommands) {
    const CLI::App& inner = *parser.get_subcommand(subcommand.name);
    if (!inner.parsed()) continue;
    if (arguments.given.empty()) return run_command(inner, subcommand, program);
    throw std::invalid_argument(
        fmt::format("options go after `{} {}`", command.name, subcommand.name));
  }
  return command.run(arguments);
}

}  // namespace

Json Option::parse(const std::string& text) const {
  const auto refusal = [&](std::string_view wanted) {
    return std::invalid_argument(fmt::format("{} takes {}, not '{:.100}'", name, wanted, text));
  };
  switch (type) {
    case Type::kFlag: return true;
    case Type::kText:
      if (text.empty() || !words_of(*this)(text).empty()) throw refusal(placeholder);
      return text;
    case Type::kCount: {
      int64_t count = 0;  // CLI::Range would read 010 as octal.
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
      if (error == std::errc() && *end == '\0' && count >= least) return count;
      throw refusal(fmt::format("a whole number from {} up", least));
    }
    case Type::kNumber:
      if (const auto number = base::parse_number(text)) return *number;
      throw refusal("a number above 0");
    case Type::kDuration:
      if (const auto seconds = base::parse_duration(text)) return *seconds;
      throw refusal(base::kDurationWanted);
    case Type::kPercentage:
      if (const auto share = base::parse_percentage(text)) return *share;
      throw refusal(base::kPercentageWanted);
  }
  return {};
}

int parse_and_run(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("abba finds the kernel variants that make a whole LLM decode faster.", "abba");
  app.set_version_flag("--version", ABBA_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) declare(app, command);
  app.footer("Example:\n  abba tune && abba dispatch --output table.json");
  // What follows "--" is another program's, so the parser must not see it.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  const std::vector<std::string> program(dashes == end ? end : dashes + 1, end);
  const bool takes_program = argc > 1 && std::ranges::any_of(commands, [&](const Command& command) {
                               return command.name == argv[1] && command.passes == "--";
                             });
  if (takes_program && dashes + 1 == end)
    throw std::invalid_argument("-- needs a command after it");
  try {
    app.parse(takes_program ? static_cast<int>(dashes - argv) : argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(fmt::format("{}; see --help", error.what()));
  }
  for (const Command& command : commands) {
    if (const CLI::App& parser = *app.get_subcommand(command.name); parser.parsed()) {
      const int status = run_command(parser, command, program);
      if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        throw std::runtime_error("cannot write to standard output");
      }
      return status;
    }
  }
  throw std::invalid_argument("a command is needed; see --help");
}

}  // namespace abba::cli
