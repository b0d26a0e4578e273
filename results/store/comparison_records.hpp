#pragma once

// What `abba compare` records beside its samples. schema.cpp explains each field.

#include "results/store/run_log.hpp"

namespace abba::results {

enum class NoteKind {
  kSetup,
  kStaleTable,
  kFallback,
  kMismatch,
  kTurns,
  kNotRun,
  kStalls,
  kCarryOver,
  kCoarseTimer,
  kWarmUp,
  kTwoModes,
  kOtherProcess,
  kFewRuns,
  kUndecided,
  // What a bisection concludes from a step,
  kAsGood,
  kAsBad,
  kCulprit,
  kSuspects,
  // and its outcome, which is noted on the comparison of its ends.
  kFound,
  kSpread,
  kNoChange,
  kNotFound
};
NLOHMANN_JSON_SERIALIZE_ENUM(NoteKind, {{NoteKind::kSetup, "setup"},
                                        {NoteKind::kStaleTable, "stale-table"},
                                        {NoteKind::kFallback, "fallback"},
                                        {NoteKind::kMismatch, "mismatch"},
                                        {NoteKind::kTurns, "turns"},
                                        {NoteKind::kNotRun, "not-run"},
                                        {NoteKind::kStalls, "stalls"},
                                        {NoteKind::kCarryOver, "carry-over"},
                                        {NoteKind::kCoarseTimer, "coarse-timer"},
                                        {NoteKind::kWarmUp, "warm-up"},
                                        {NoteKind::kTwoModes, "two-modes"},
                                        {NoteKind::kOtherProcess, "other-process"},
                                        {NoteKind::kFewRuns, "few-runs"},
                                        {NoteKind::kUndecided, "undecided"},
                                        {NoteKind::kAsGood, "as-good"},
                                        {NoteKind::kAsBad, "as-bad"},
                                        {NoteKind::kCulprit, "culprit"},
                                        {NoteKind::kSuspects, "suspects"},
                                        {NoteKind::kFound, "found"},
                                        {NoteKind::kSpread, "spread"},
                                        {NoteKind::kNoChange, "no-change"},
                                        {NoteKind::kNotFound, "not-found"}})

struct Note {
  NoteKind kind = NoteKind::kSetup;
  std::string text;

  ABBA_FIELDS(kind, text)
  bool operator==(const Note&) const = default;
};

enum class Change { kVariant, kCode, kTime, kRegisters, kOccupancy };
NLOHMANN_JSON_SERIALIZE_ENUM(Change, {{Change::kVariant, "variant"},
                                      {Change::kCode, "code"},
                                      {Change::kTime, "time"},
                                      {Change::kRegisters, "registers"},
                                      {Change::kOccupancy, "occupancy"}})

// A site on one side. The lists have a value for each of its kernels.
struct SiteState {
  std::string variant;
  std::optional<double> seconds;  // In one step.
  std::vector<int64_t> registers;
  std::vector<double> theoretical_occupancy, achieved_occupancy;

  ABBA_FIELDS(variant, seconds, registers, theoretical_occupancy, achieved_occupancy)
};

struct SiteChange {
  std::string site;
  std::set<Change> changed;
  SiteState a, b;
  std::optional<Speedup> speedup;

  double seconds_lost() const { return b.seconds.value_or(0) - a.seconds.value_or(0); }

  static void for_each_field(auto& change, auto&& visit) {
    visit("site", change.site);
    visit("changed", change.changed);
    visit("speedup", change.speedup);
    for (const auto& [suffix, state] : {std::pair("_a", &change.a), std::pair("_b", &change.b)}) {
      SiteState::for_each_field(*state, [&, end = suffix](const char* name, auto& field) {
        visit((std::string(name) + end).c_str(), field);
      });
    }
  }
};

struct SkippedCell {
  sdk::Cell cell;
  std::string why;

  ABBA_FIELDS(cell, why)
};

void add_findings(RunLog& log, int64_t comparison, std::span<const SiteChange> changes,
                  std::span<const Note> notes);
void add_skipped_cell(RunLog& log, const SkippedCell& skipped);

}  // namespace abba::results
