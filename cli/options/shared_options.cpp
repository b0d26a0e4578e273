#include "cli/options/shared_options.hpp"

#include <fmt/format.h>

#include "cli/print/progress.hpp"
#include "cli/print/text.hpp"
#include "results/store/run_log.hpp"
#include "tuner/workers/process_worker.hpp"

namespace abba::cli {

Options store_options() {
  return {{"--db", Type::kText, "FILE", "The results database", "abba.db"},
          {"--json", Type::kFlag, "", "Print one JSON object"}};
}

Options device_options() {
  return {{"--device", Type::kText, "DEVICE", "auto, cpu or cuda:N", "auto"}};
}

Options worker_options() {
  return device_options() +
         Options{{"--timeout", Type::kDuration, "TIME", "The limit for one run", "30s"},
                 {"--setup-timeout", Type::kDuration, "TIME",
                  "The limit for a build, start-up, preparing, a decode or the checks", "10m"},
                 {"--verbose", Type::kFlag, "", "Show the worker's log"}};
}

Options weights_option() {
  return {{"--weights", Type::kText, "ENCODING",
           "For a preset or a config.json: q4_k_m, q8_0, fp8, bf16 or any other"}};
}

Options cell_options() {
  const Options model = {{"--model", Type::kText, "NAME_OR_PATH",
                          "A preset, config.json, checkpoint, GGUF file or hub name; by default "
                          "one that suits the device"}};
  return model + weights_option() +
         Options{{"--phase", Type::kText, "decode|prefill", "What is timed", "decode"},
                 {"--batch", Type::kCount, "N", "Sequences at once", "1", 1},
                 {"--context", Type::kCount, "N", "Tokens of context", "512"},
                 {"--sampling", Type::kText, "greedy|seeded", "How tokens are picked", "greedy"},
                 {"--temperature", Type::kNumber, "T", "For seeded sampling", "1"},
                 {"--seed", Type::kCount, "N", "Seeds the sampling and the search", "0"}};
}

Options worker_option() {
  return Options{
             {"--worker", Type::kText, "CMD", "A shell command to use in place of abba-decode"}} +
         kernel_option();
}

Options kernel_option() {
  return {{"--kernel", Type::kText, "FILE", "A .cu or .cpp kernel of your own; may be repeated", "",
           0, Arity::kRepeated}};
}

Options measuring_options(const std::string& default_threshold) {
  return {{"--budget", Type::kDuration, "TIME", "Stop after this long, as in 90s"},
          {"--threshold", Type::kPercentage, "PERCENT", "The smallest change that counts",
           default_threshold},
          {"--warm-up", Type::kCount, "N", "Untimed runs of each fresh instance, at least"},
          {"--min-replicates", Type::kCount, "N",
           "Replicates before a verdict or a choice (by default 12, if they are cheap)", "", 1}};
}

Options undecided_option() {
  return {{"--undecided", Type::kText, "fail|pass",
           "Whether it passes if a regression is neither found nor ruled out", "fail"}};
}

Options bits_option() {
  return {{"--bits", Type::kText, "keep|tolerate|ignore",
           "Require the same bits, allow others within tolerance, or do not check", "keep"}};
}

Options details_option() {
  return {
      {"--details", Type::kFlag, "", "Print every variant of a tune, and not just the outcome"}};
}

View view_of(const Arguments& arguments) {
  return {arguments.flag("details"), arguments.given.value("db", "")};
}

results::Database open_database(const Arguments& arguments, results::Database::Access access) {
  results::Database database(arguments.text("db"), access);
  if (const auto ahead = results::first_run_in_the_future(database)) {
    progress(fmt::format(
        "warning: run {} is dated {}, in the future, so a clock is or was wrong; runs that are "
        "recorded here are dated after it, but merged ones may seem older than they are",
        ahead->run, ahead->stamp));
  }
  return database;
}

std::string model_of(const Arguments& arguments) {
  std::string model = arguments.text("model");
  if (arguments.values.value("weights", Json()).is_null()) return model;
  if (model.empty()) throw std::invalid_argument("--weights needs --model");
  return model + ":" + arguments.text("weights");
}

sdk::Cell cell_of(const Arguments& arguments) {
  sdk::Cell cell{model_of(arguments), arguments.text("phase"), arguments.get<int64_t>("batch"),
                 arguments.get<int64_t>("context"), arguments.text("sampling")};
  if (cell.sampling == "seeded") {
    cell.temperature = arguments.get<double>("temperature");
    cell.sampling_seed = arguments.get<uint64_t>("seed");
  } else if (arguments.given.contains("temperature")) {
    throw std::invalid_argument("--temperature needs --sampling seeded");
  }
  return cell;
}

std::string sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

std::vector<std::string> kernel_flags_of(const Arguments& arguments) {
  std::vector<std::string> flags;
  for (const Json& path : arguments.values.value("kernel", Json::array())) {
    flags.push_back("--kernel=" + path.get<std::string>());
  }
  return flags;
}

std::string device_hint_of(const Arguments& arguments) {
  const std::string device = arguments.text("device");
  if (device == "cpu" || !std::filesystem::exists("/dev/nvidiactl")) return "";
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return (device == "auto" ? "cuda:0" : device) +
         (visible == nullptr ? "" : fmt::format(" of CUDA_VISIBLE_DEVICES={}", visible));
}

tuner::WorkerSource worker_of(const Arguments& arguments, const char* key) {
  tuner::WorkerSource source{arguments.values.contains(key) ? arguments.text(key) : ""};
  const std::vector<std::string> kernels = kernel_flags_of(arguments);
  if (!kernels.empty() && !source.name.empty()) {
    throw std::invalid_argument(
        "--kernel is for the built-in worker; give it to abba-decode in the worker's command");
  }
  std::vector<std::string> command{"/bin/sh", "-c", source.name};
  if (source.name.empty()) {
    source.name = "abba-decode";
    source.device_hint = device_hint_of(arguments);
    command = {sibling_program(source.name), "--device", arguments.text("device")};
    command.insert(command.end(), kernels.begin(), kernels.end());
  }
  const tuner::Timeouts timeouts{arguments.get<double>("timeout"),
                                 arguments.get<double>("setup_timeout")};
  std::function<void(const std::string&)> log;
  if (arguments.flag("verbose")) log = [](const std::string& line) { progress("worker: " + line); };
  source.start = [=] { return tuner::start_process_worker(command, timeouts, log); };
  return source;
}

std::string plan_of(const Arguments& arguments, const char* key) {
  const bool implied = arguments.given.contains("kernel") && !arguments.given.contains(key);
  return implied ? tuner::kKernelsPlan : arguments.text(key);
}

tuner::MeasuringRules measuring_rules_of(const Arguments& arguments) {
  return {arguments.get<double>("threshold"),
          arguments.maybe<double>("budget"),
          arguments.get<double>("timeout"),
          {arguments.maybe<int64_t>("warm_up"), arguments.maybe<int64_t>("min_replicates")},
          arguments.values.value("undecided", Json()) == "pass"};
}

tuner::Host terminal_host() {
  tuner::Host host;
  host.say = [](const std::string& line) { progress(line); };
  host.progress = show_progress;
  return host;
}

ExitStatus exit_status_of(const tuner::GateOutcome& outcome) {
  if (outcome.gate == tuner::Gate::kPassed) return kFine;
  complain(outcome.why);
  return outcome.gate == tuner::Gate::kFailed ? kGateFailed : kCouldNotMeasure;
}

Json settings_of(Json values) {
  for (const char* key : {"db", "json", "verbose", "details", "resume"}) values.erase(key);
  if (values.contains("kernel") && values["kernel"].empty()) values.erase("kernel");
  return values;
}

std::optional<int64_t> adopt_unfinished(const std::vector<results::RunRow>& unfinished,
                                        std::string_view job, Arguments& arguments) {
  const Json& resume = arguments.values["resume"];
  const bool named = resume.is_number();
  const int64_t wanted = named ? resume.get<int64_t>() : 0;
  Json typed = settings_of(arguments.given);
  for (const char* key : {"budget", "timeout", "setup_timeout", "markdown"}) typed.erase(key);

  for (const results::RunRow& run : unfinished) {
    if (named && run.run != wanted) continue;
    Json merged = run.settings;
    merged.update(typed);
    if (merged == run.settings) {
      arguments.values.update(merged);
      arguments.values.update(arguments.given);
      progress(fmt::format("resuming run {}", run.run));
      return run.run;
    }
    if (named) {
      throw std::invalid_argument(fmt::format("run {} was started with other options", wanted));
    }
  }
  if (named) {
    throw std::invalid_argument(
        fmt::format("run {} is not a {} that has stopped early", wanted, job));
  }
  // So that a batch job can use one command line for its first attempt and for its retries.
  progress(fmt::format("no unfinished {} has these options, so this is a new run", job));
  return std::nullopt;
}

}  // namespace abba::cli
