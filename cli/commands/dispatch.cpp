#include <fmt/format.h>

#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/tables.hpp"
#include "cli/print/text.hpp"
#include "results/dispatch/dispatch_table.hpp"

namespace abba::cli {
namespace {

results::Dispatch table_of(const Arguments& arguments) {
  if (arguments.given.contains("from")) {
    return {.table = results::read_dispatch_table(arguments.text("from"))};
  }
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  return results::dispatch_table(
      database, {arguments.get<std::vector<int64_t>>("run"), arguments.text("commit"),
                 arguments.flag("allow_dirty"), arguments.flag("extend")});
}

ExitStatus run_dispatch(const Arguments& arguments) {
  const std::string output = output_path(arguments, "output");
  const auto [table, warnings] = table_of(arguments);
  const bool header = arguments.text("format") == "header";
  if (header && output.empty() && arguments.flag("json")) {
    throw std::invalid_argument("with --json, --format header needs --output");
  }
  const std::string content =
      header ? results::dispatch_header(table) : results::to_text(table, 2) + '\n';
  if (!output.empty()) {
    write_whole(output, content);
    progress(fmt::format("wrote {} entries to {}", table["entries"].size(), output));
  }
  for (const std::string& warning : warnings) progress("warning: " + warning);
  if (output.empty()) {
    fmt::print("{}", content);
  } else if (arguments.flag("json")) {
    print_json(table);
  }
  return kFine;
}

ExitStatus run_diff(const Arguments& arguments) {
  if (arguments.text("new").empty()) {
    throw std::invalid_argument("name two tables, as in `abba dispatch diff old.json new.json`");
  }
  const Json before = results::read_dispatch_table(arguments.text("old"));
  const Json after = results::read_dispatch_table(arguments.text("new"));
  print_table_diff(results::dispatch_diff(before, after), arguments.flag("json"));
  return kFine;
}

}  // namespace

Command dispatch_command() {
  const Options own = {
      {"--format", Type::kText, "json|header", "JSON, or a constexpr C++ header", "json"},
      {"--output", Type::kText, "FILE", "Where to write it; by default, standard output"},
      {"--commit", Type::kText, "HASH", "Use this commit's tunes; by default, the newest tune's"},
      {"--run", Type::kCount, "RUN", "Use only this tune; may be repeated", "", 1,
       Arity::kRepeated},
      {"--allow-dirty", Type::kFlag, "", "Accept tunes of uncommitted changes"},
      {"--extend", Type::kFlag, "", "Also cover batches and contexts beyond the tuned ones"},
      {"--from", Type::kText, "TABLE", "Convert this JSON table, and read no database"}};
  return {.name = "dispatch",
          .summary = "Write the dispatch table, from the newest tune of each cell",
          .example = "abba dispatch --format header --output table.hpp",
          .options = own + store_options(),
          .run = run_dispatch,
          .subcommands = {dispatch_check_command(), dispatch_diff_command()},
          .rules = {
              {"--from", Rule::Kind::kExcludes, {"--run", "--commit", "--allow-dirty", "--extend"}},
              {"--run", Rule::Kind::kExcludes, {"--commit"}}}};
}

Command dispatch_diff_command() {
  return {"diff",
          "Explain what changed between two JSON tables",
          "abba dispatch diff old.json new.json",
          {{"old", Type::kText, "TABLE", "The earlier table"},
           {"new", Type::kText, "TABLE", "The later table"},
           {"--json", Type::kFlag, "", "Print one JSON object"}},
          run_diff};
}

}  // namespace abba::cli
