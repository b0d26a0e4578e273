#pragma once

#include "cli/print/layout.hpp"
#include "results/reports/run_report.hpp"

namespace abba::cli {

// How to print a tune.
struct View {
  bool details = false;
  std::string database;  // For the commands that it suggests; empty for the default.
};

// A command that has just made a run prints it this way too, so `show` always agrees with it.
void print_run(const results::RunReport& report, bool as_json, const View& view = {});
void print_runs(const std::vector<results::RunSummary>& runs, bool as_json);

// Which run it is, of what, and where.
Lines heading_of(const results::RunReport& report, size_t width);
// What a person wants to know, on one screen.
void print_tune(const results::TuneReport& tune, const results::RunReport& run, const View& view);

// The text below the heading, for each kind of run that has a file of its own.
void print_details(const results::TuneReport& tune, const results::RunReport& run);
void print_details(const results::CompareReport& report, const results::RunReport& run);
void print_details(const results::ProfileReport& profile, const results::RunReport& run);
void print_details(const results::BisectionReport& report, const results::RunReport& run);
void print_details(const results::NightReport& night, const results::RunReport& run);

void print_contradictions(const results::StepProfile& step);

// Takes the first kernel's reason for having no counters, if any has one. A CPU needs none.
void print_missing_counters(const std::string& why, const results::RunReport& run);
template <class Kernel>
void print_missing_counters(const std::vector<Kernel>& kernels, const results::RunReport& run) {
  for (const sdk::KernelProfile& kernel : kernels) {
    if (!kernel.missing.empty()) return print_missing_counters(kernel.missing, run);
  }
}

}  // namespace abba::cli
