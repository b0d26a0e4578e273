#pragma once

// What `compare` and `bisect` share: how refs are built and measured, and where a receipt goes.

#include <functional>

#include "cli/options/command.hpp"
#include "tuner/jobs/engines.hpp"

namespace abba::cli {

Options ref_options();  // --config, --build, --command, --cache, --fresh, --take-turns, --markdown
std::vector<Rule> ref_rules();

tuner::BuildOptions build_options_of(const Arguments& arguments);
tuner::CommandOptions engine_options_of(const Arguments& arguments);
// Without sides.
tuner::CompareRequest comparison_of(const Arguments& arguments);

void refuse_any(const Arguments& arguments, std::initializer_list<const char*> names,
                std::string_view why);

// Runs the job of `abba COMMAND`, prints its report, and writes the receipt, even of a failure.
ExitStatus run_with_receipt(const Arguments& arguments, std::string_view command,
                            const std::function<tuner::CompareOutcome()>& job);

}  // namespace abba::cli
