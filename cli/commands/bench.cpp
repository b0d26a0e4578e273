#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "tuner/jobs/single_jobs.hpp"

namespace abba::cli {
namespace {

ExitStatus run_bench(const Arguments& arguments) {
  std::vector<std::string> command{sibling_program("abba-bench")};
  const std::string model = model_of(arguments);
  for (const std::string key : {"device", "model", "batch", "context", "launch"}) {
    if (!arguments.given.contains(key)) continue;
    const Json value = key == "model" ? Json(model) : arguments.given[key];
    command.insert(command.end(),
                   {"--" + key, value.is_string() ? value.get<std::string>() : value.dump()});
  }
  std::ranges::copy(kernel_flags_of(arguments), std::back_inserter(command));
  for (const std::string& flag : arguments.passed) {
    if (flag.starts_with("--benchmark_out")) {
      throw std::invalid_argument(
          "abba bench takes --benchmark_out for itself; use --json, or run abba-bench");
    }
    command.push_back(flag);
  }
  Json settings = settings_of(arguments.values);
  settings["benchmark_flags"] = arguments.passed;

  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  if (const auto run = tuner::bench(host, database, command, device_hint_of(arguments), settings)) {
    print_run(*run, arguments.flag("json"));
  } else if (arguments.flag("json")) {
    print_json({{"run", nullptr}, {"benchmarks", Json::array()}});
  }
  return kFine;
}

}  // namespace

Command bench_command() {
  const Options own = {{"--model", Type::kText, "NAME_OR_PATH", "The model whose shapes are used"},
                       {"--batch", Type::kCount, "N", "Rows at once", "", 1},
                       {"--context", Type::kCount, "N", "Tokens that attention reads", "", 1},
                       {"--launch", Type::kText, "serial|overlapped",
                        "Whether a launch may start before the last one ends"}};
  return {"bench",
          "Time kernels alone, and record it; takes Google Benchmark's --benchmark_* flags",
          "abba bench --model bonsai-27b --benchmark_filter=ffn_down",
          own + weights_option() + kernel_option() + device_options() + store_options(),
          run_bench,
          "--benchmark_"};
}

}  // namespace abba::cli
