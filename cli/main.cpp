#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/options/command.hpp"
#include "cli/print/text.hpp"
#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"

namespace abba::cli {
namespace {

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer("Example:\n  " + command.example);
  parser.allow_extras(!command.passes.empty() && command.passes != "--");
  for (const Option& option : command.options) {
    if (option.type == Type::kFlag) {
      parser.add_flag(option.name)->description(option.help)->disable_flag_override();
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

int run(int argc, char** argv) {
  const std::vector<Command> commands = {
      tune_command(),     compare_command(), calibrate_command(), decode_command(),
      verify_command(),   bench_command(),   profile_command(),   doctor_command(),
      dispatch_command(), nightly_command(), merge_command(),     report_command(),
      runs_command(),     show_command(),    import_command(),    export_command()};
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
      if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
      return status;
    }
  }
  throw std::invalid_argument("a command is needed; see --help");
}

int status_of(std::optional<sdk::FailureKind> refusal) {
  return refusal && refusal != sdk::FailureKind::kFatal ? kBadInput : kCouldNotMeasure;
}

int fail(const std::exception& error, int status) {
  complain(error.what());
  return status;
}

}  // namespace
}  // namespace abba::cli

int main(int argc, char** argv) {
  using namespace abba;
  using namespace abba::cli;
  base::catch_interrupts();
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like a full disk.
  try {
    return run(argc, argv);
  } catch (const base::Interrupted& interrupted) {
    constexpr int kSignalled = 128;
    return fail(interrupted, kSignalled + interrupted.signal());
  } catch (const tuner::GateFailed& error) {
    return fail(error, kGateFailed);
  } catch (const tuner::Fault& fault) {
    return fail(fault, status_of(fault.refusal()));
  } catch (const sdk::Failure& failure) {
    return fail(failure, status_of(failure.kind()));
  } catch (const std::invalid_argument& error) {
    return fail(error, kBadInput);
  } catch (const std::exception& error) {
    return fail(error, kCouldNotMeasure);
  }
}
