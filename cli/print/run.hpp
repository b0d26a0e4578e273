#pragma once

#include "results/reports/run_report.hpp"

namespace abba::cli {

// A command that has just made a run prints it this way too, so `show` always agrees with it.
void print_run(const results::RunReport& report, bool as_json);
void print_runs(const std::vector<results::RunSummary>& runs, bool as_json);

// The text below the heading, for each kind of run that has a file of its own.
void print_details(const results::TuneReport& tune, const results::RunReport& run);
void print_details(const results::CompareReport& report, const results::RunReport& run);
void print_details(const results::ProfileReport& profile, const results::RunReport& run);
void print_details(const results::BisectionReport& report, const results::RunReport& run);
void print_details(const results::NightReport& night, const results::RunReport& run);

void print_contradictions(const results::StepProfile& step);

// Takes the first kernel's reason for having no counters, if any has one.
void print_missing_counters(const std::string& why);
template <class Kernel>
void print_missing_counters(const std::vector<Kernel>& kernels) {
  for (const sdk::KernelProfile& kernel : kernels) {
    if (!kernel.missing.empty()) return print_missing_counters(kernel.missing);
  }
}

}  // namespace abba::cli
