#pragma once

// Options that several commands take, and what they stand for.

#include "cli/options/command.hpp"
#include "cli/print/run.hpp"
#include "results/store/database.hpp"
#include "tuner/jobs/compare.hpp"

namespace abba::cli {

Options store_options();   // --db, --json
Options device_options();  // --device
Options worker_options();  // Those, the time limits and --verbose.
Options weights_option();
Options cell_options();   // --model, --phase, --batch, --context and the sampling.
Options worker_option();  // --worker and --kernel
Options kernel_option();  // --kernel
Options measuring_options(const std::string& default_threshold);  // --budget, --threshold
Options undecided_option();
Options bits_option();
Options details_option();
View view_of(const Arguments& arguments);

results::Database open_database(const Arguments& arguments, results::Database::Access access);
// --model, with any --weights after a colon, which is how the decoder takes them.
std::string model_of(const Arguments& arguments);
sdk::Cell cell_of(const Arguments& arguments);
// The shell command under `key`, or without one the built-in worker.
tuner::WorkerSource worker_of(const Arguments& arguments, const char* key = "worker");
// The plan under `key`. With --kernel, by default one that runs those kernels.
std::string plan_of(const Arguments& arguments, const char* key);
tuner::MeasuringRules measuring_rules_of(const Arguments& arguments);
// A host that reports progress on standard error.
tuner::Host terminal_host();

// Says on standard error why a gate did not pass.
ExitStatus exit_status_of(const tuner::GateOutcome& outcome);

// What a run records of its options: those that bear on its result.
Json settings_of(Json values);

// The path of a program that is installed beside this one.
std::string sibling_program(const std::string& name);
// --kernel, as the built-in programs take it.
std::vector<std::string> kernel_flags_of(const Arguments& arguments);
// Empty unless --device may be a GPU.
std::string device_hint_of(const Arguments& arguments);

// For --resume: finds the run that agrees with the options typed, and takes the rest from it. Time
// limits may differ. `job` is what messages call such a run.
std::optional<int64_t> adopt_unfinished(const std::vector<results::RunRow>& unfinished,
                                        std::string_view job, Arguments& arguments);

}  // namespace abba::cli
