#pragma once

// What the lab records, apart from the protocol's own types. schema.cpp explains each field.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/store/fields.hpp"
#include "sdk/worker.hpp"

namespace abba::results {

// An unknown name reads as the first entry, and a later abba may record other kinds.
enum class RunKind {
  kUnknown,
  kTune,
  kCompare,
  kCalibrate,
  kVerify,
  kBench,
  kProfile,
  kNightly,
  kImport,
  kBisect
};
NLOHMANN_JSON_SERIALIZE_ENUM(RunKind, {{RunKind::kUnknown, nullptr},
                                       {RunKind::kTune, "tune"},
                                       {RunKind::kCompare, "compare"},
                                       {RunKind::kCalibrate, "calibrate"},
                                       {RunKind::kVerify, "verify"},
                                       {RunKind::kBench, "bench"},
                                       {RunKind::kNightly, "nightly"},
                                       {RunKind::kImport, "import"},
                                       {RunKind::kBisect, "bisect"},
                                       {RunKind::kProfile, "profile"}})

enum class RunState { kRunning, kComplete, kInterrupted, kFailed };
NLOHMANN_JSON_SERIALIZE_ENUM(RunState, {{RunState::kRunning, "running"},
                                        {RunState::kComplete, "complete"},
                                        {RunState::kInterrupted, "interrupted"},
                                        {RunState::kFailed, "failed"}})

// The first four are the verdicts of a comparison.
enum class Status {
  kInconclusive,
  kFaster,
  kSlower,
  kSame,
  kChosen,
  kChangesBits,
  kWrong,
  kCrashed,
  kTimedOut,
  kFailed,
  kScreenedOut
};
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::kInconclusive, "inconclusive"},
                                      {Status::kFaster, "faster"},
                                      {Status::kSlower, "slower"},
                                      {Status::kSame, "same"},
                                      {Status::kChosen, "chosen"},
                                      {Status::kChangesBits, "changes-bits"},
                                      {Status::kWrong, "wrong"},
                                      {Status::kCrashed, "crashed"},
                                      {Status::kTimedOut, "timed-out"},
                                      {Status::kFailed, "failed"},
                                      {Status::kScreenedOut, "screened-out"}})

enum class Purpose {
  kTrial,
  kBundle,
  kConfirmation,
  kNamedPlan,
  kQuestion,
  kClassWinner,
  kCompare,
  kCalibration,
  kSingleRuns  // Of one plan, or one setting of a command, with no other side.
};
NLOHMANN_JSON_SERIALIZE_ENUM(Purpose, {{Purpose::kTrial, "trial"},
                                       {Purpose::kBundle, "bundle"},
                                       {Purpose::kConfirmation, "confirmation"},
                                       {Purpose::kNamedPlan, "named-plan"},
                                       {Purpose::kQuestion, "question"},
                                       {Purpose::kClassWinner, "class-winner"},
                                       {Purpose::kCompare, "compare"},
                                       {Purpose::kCalibration, "calibration"},
                                       {Purpose::kSingleRuns, "single-runs"}})

enum class BitsPolicy { kKeep, kTolerate, kIgnore };
NLOHMANN_JSON_SERIALIZE_ENUM(BitsPolicy, {{BitsPolicy::kKeep, "keep"},
                                          {BitsPolicy::kTolerate, "tolerate"},
                                          {BitsPolicy::kIgnore, "ignore"}})

enum class Ending { kConverged, kBudget, kMaxVariants, kMaxPasses, kFault };
NLOHMANN_JSON_SERIALIZE_ENUM(Ending, {{Ending::kConverged, "converged"},
                                      {Ending::kBudget, "budget"},
                                      {Ending::kMaxVariants, "max-variants"},
                                      {Ending::kMaxPasses, "max-passes"},
                                      {Ending::kFault, "fault"}})

template <class Enum>
std::string name_of(Enum value) {
  return sdk::Json(value).get<std::string>();
}

// A speedup with its interval, which is 0 to infinity until there are enough replicates.
struct Speedup {
  double estimate = 1, low = 1, high = 1;

  bool bounded() const { return low > 0; }
  Speedup inverse() const { return {1 / estimate, 1 / high, 1 / low}; }
};

// Why a plan is unfit.
struct Objection {
  Status status = Status::kFailed;
  std::string why;
};

// What a fresh instance of a plan computes.
struct Inspection {
  std::set<std::string> idle_sites;
  sdk::Verification verification;
  std::optional<bool> stable;  // Whether a second verification gave the same bits.
  std::optional<Objection> fault;
};

enum class Side { kA, kB };

// A request that failed during a comparison.
struct ArmFault {
  Side side = Side::kA;
  sdk::Plan plan;
  Objection objection;
};

struct Sample {
  Side side = Side::kA;
  sdk::Timing timing;
};

struct Replicate {
  double log_speedup = 0;
  double seconds_a = 0, seconds_b = 0;  // Medians.
  std::optional<int64_t> tokens_b, bytes_b;
  double measuring_seconds = 0;
  std::vector<Sample> samples;  // Its unspoiled blocks in order; only their sides and seconds.
  std::optional<int64_t> flop_count_b;  // Not stored.
};

struct ComparisonHead {
  Purpose purpose = Purpose::kTrial;
  std::string title, site, name_a, name_b;
  int64_t plan_a = 0, plan_b = 0;
  double threshold = 0;
};

struct ComparisonResult {
  int64_t replicates = 0;
  Status verdict = Status::kInconclusive;
  Speedup speedup;
  double seconds_a = 0, seconds_b = 0, measuring_seconds = 0;
};

// A comparison's id, and what an interrupted attempt at the run had measured of it.
struct ComparisonHistory {
  int64_t id = 0;
  std::vector<Replicate> replicates;
  std::optional<Objection> fault;
};

struct Trial {
  Status status = Status::kScreenedOut;
  std::string reason;
  std::string against;  // The variant that the speedup and the bits are stated against.
  std::optional<int64_t> comparison;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<bool> bit_exact;
};

struct Choice {
  std::string site, variant;
  bool pinned = false, idle = false;
  bool tuned = false;  // The tune was free to change it.
};

struct Tuning {
  BitsPolicy bits_policy = BitsPolicy::kKeep;
  std::string baseline;
  std::optional<int64_t> comparison;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<bool> bit_exact;
  std::optional<double> tokens_per_second, roofline_fraction;
  Ending ending = Ending::kConverged;
  int64_t untried = 0;
  std::string restored;  // Why the search's plan was given up.
  std::vector<Choice> choices;
};

struct Resolution {
  double change = 0;
  int64_t replicates = 0;
  double seconds = 0;

  ABBA_FIELDS(change, replicates, seconds)
};

struct Calibration {
  double run_noise = 0, replicate_noise = 0, replicate_seconds = 0;
  std::vector<Resolution> resolutions;
};

}  // namespace abba::results
