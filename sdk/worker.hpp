#pragma once

// The worker protocol, version 1 (docs/protocol.md). An engine derives from Worker and calls
// serve(). This header needs only nlohmann/json.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace abba::sdk {

inline constexpr int kProtocol = 1;
// The named plan that holds the old default of a worker whose default has changed numerics class.
inline constexpr const char* kFormerDefault = "former-default";

using Json = nlohmann::json;
using Handle = int64_t;
using Plan = std::map<std::string, std::string>;  // Site to variant.
using Environment = std::map<std::string, std::string>;

// Throughout, an empty string or an empty optional means "unknown", and is left out of the JSON.

struct Cell {
  std::string model;  // Empty: the worker picks one.
  std::string phase = "decode";
  int64_t batch = 1;
  int64_t context = 512;
  std::string sampling = "greedy";
  std::optional<double> temperature;
  std::optional<uint64_t> sampling_seed;
  Json extra;  // The user's own keys, which sit beside the others in the JSON.
};

struct Variant {
  std::string name;
  std::string numerics;  // Variants of one class promise the same bits.
  std::string fingerprint;
  Json parameters;
  bool skipped_by_default = false;  // A tune searches it only with --all-variants.
};

struct Site {
  std::string name;
  std::string default_variant;
  std::vector<Variant> variants;
  std::string operation, shape, types;
};

// Two variants of a site that every tune compares directly.
struct Question {
  std::string title, site, a, b;
};

struct Description {
  std::string workload;
  Environment environment;  // Must hold "device".
  std::vector<Site> sites;
  bool seeded = false;              // The weights are random.
  std::optional<double> bandwidth;  // Bytes a second, of a streaming read.
  std::map<std::string, Plan> plans;
  std::vector<Question> questions;
  // Without prompts, `decode` gives the same bits in every instance and process.
  bool repeatable_decode = false;
  std::vector<std::string> skipped_plans;  // A tune races these only with --all-variants.
  std::optional<double> peak_flop_rate;    // Floating-point operations a second, as measured.
};

struct Prepared {
  Handle handle = 0;
  std::optional<Plan> plan;  // The effective plan: without the sites that a fusion made idle.
};

struct Metric {
  std::string name;
  double value = 0;
  std::string unit;
  std::string direction;  // "higher" or "lower": which is better.
};

struct Timing {
  double seconds = 0;
  std::optional<int64_t> tokens, bytes;
  std::vector<Metric> metrics;
  std::string spoiled;                // Why this run should not count.
  std::optional<int64_t> flop_count;  // The floating-point operations that a run must do.
};

struct Verification {
  std::string bits;
  std::string token_hash;
  std::optional<bool> finite;
  std::optional<double> tolerance_used;  // Above 1 is wrong.
  std::string failure;                   // Why the plan is wrong, whatever the other fields say.
};

struct KernelProfile {
  std::string site, name;  // A kernel that serves several sites joins their names with '+'.
  std::optional<int64_t> launches;  // In one step.
  std::optional<double> seconds;    // The mean of one launch.
  std::optional<std::array<int64_t, 3>> grid, block;
  std::optional<int64_t> registers, shared_bytes;
  std::optional<double> theoretical_occupancy;
  std::string limiter;
  std::optional<double> achieved_occupancy, dram_throughput, sm_throughput;  // From 0 to 1.
  std::string missing;                                                       // Why no counters.
  std::optional<int64_t> bytes;       // That all its launches of a step must move.
  std::optional<double> gap_seconds;  // The mean time that the device idles before one launch.
  std::vector<std::array<double, 2>> spans;  // Each launch's start and end, in seconds of one step.
  std::vector<std::string> sites;            // Of a kernel that serves several, in their order.
  std::optional<int64_t> flop_count;         // That all its launches of a step must do.

  [[nodiscard]] std::vector<std::string> served_sites() const {
    return sites.empty() ? std::vector{site} : sites;
  }
};

struct DecodeRequest {
  int64_t steps = 32;
  std::vector<std::vector<int32_t>> prompts;  // One for each sequence, or none.
  std::optional<int64_t> prompt_pass;         // The most prompt tokens in one pass.
  std::string logits_file;
};

struct Decoded {
  std::vector<std::vector<int32_t>> tokens;
  std::vector<std::string> bits;
  std::optional<double> seconds;
  std::optional<int64_t> bytes, timed_tokens, flop_count;
};

struct Check {
  std::string operation, variant;
  bool passed = false;
  std::optional<double> tolerance_used;
  std::optional<int64_t> cases;
  std::string failure;
};

struct CheckReport {
  Environment environment;
  std::vector<Check> checks;
};

// Every kind but kFatal leaves the worker usable.
enum class FailureKind { kFatal, kInvalidInput, kInvalidPlan, kOutOfMemory, kUnsupported };

// An unknown name reads as the first entry.
NLOHMANN_JSON_SERIALIZE_ENUM(FailureKind, {{FailureKind::kFatal, "fatal"},
                                           {FailureKind::kInvalidInput, "invalid-input"},
                                           {FailureKind::kInvalidPlan, "invalid-plan"},
                                           {FailureKind::kOutOfMemory, "out-of-memory"},
                                           {FailureKind::kUnsupported, "unsupported"}})

class Failure : public std::runtime_error {
 public:
  Failure(FailureKind kind, const std::string& why) : std::runtime_error(why), kind_(kind) {}
  FailureKind kind() const { return kind_; }

 private:
  FailureKind kind_;
};

// Methods fail by throwing. A std::invalid_argument is reported as invalid-input, a std::bad_alloc
// as out-of-memory, a Failure by its kind, and anything else as fatal.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual Description describe(const Cell& cell) = 0;
  // Makes a fresh instance. Sites that the plan leaves out take their default.
  virtual Prepared prepare(const Cell& cell, const Plan& plan) = 0;
  // Does the same work from the same state each time.
  virtual Timing run(Handle handle) = 0;
  virtual void release(Handle handle) = 0;

  virtual Verification verify(Handle) { throw unsupported("verify"); }
  virtual std::vector<KernelProfile> profile(Handle) { throw unsupported("profile"); }
  // The seconds of a step's calls at one site, run back to back with nothing else.
  virtual double isolate(Handle, const std::string& /*site*/, const std::string& /*variant*/) {
    throw unsupported("isolate");
  }
  virtual Decoded decode(Handle, const DecodeRequest&) { throw unsupported("decode"); }
  virtual CheckReport check() { throw unsupported("check"); }

  static Failure unsupported(const std::string& op) {
    return {FailureKind::kUnsupported, "this worker does not serve '" + op + "'"};
  }
};

// JSON conversion. Each struct lists its fields once, for both directions.

template <class T, class Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

void list_fields(Is<Cell> auto& x, auto io) {
  io.optional("model", x.model, "phase", x.phase, "batch", x.batch, "context", x.context);
  io.optional("sampling", x.sampling, "temperature", x.temperature);
  io.optional("sampling_seed", x.sampling_seed);
}
void list_fields(Is<Variant> auto& x, auto io) {
  io.required("name", x.name);
  io.optional("numerics", x.numerics, "fingerprint", x.fingerprint, "parameters", x.parameters);
  io.optional("skipped_by_default", x.skipped_by_default);
}
void list_fields(Is<Site> auto& x, auto io) {
  io.required("name", x.name, "default", x.default_variant, "variants", x.variants);
  io.optional("operation", x.operation, "shape", x.shape, "types", x.types);
}
void list_fields(Is<Question> auto& x, auto io) {
  io.required("title", x.title, "site", x.site, "a", x.a, "b", x.b);
}
void list_fields(Is<Description> auto& x, auto io) {
  io.required("workload", x.workload, "environment", x.environment, "sites", x.sites);
  io.optional("seeded", x.seeded, "bandwidth", x.bandwidth, "plans", x.plans);
  io.optional("questions", x.questions, "repeatable_decode", x.repeatable_decode);
  io.optional("skipped_plans", x.skipped_plans, "peak_flop_rate", x.peak_flop_rate);
}
void list_fields(Is<Prepared> auto& x, auto io) {
  io.required("handle", x.handle);
  io.optional("plan", x.plan);
}
void list_fields(Is<Metric> auto& x, auto io) {
  io.required("name", x.name, "value", x.value);
  io.optional("unit", x.unit, "direction", x.direction);
}
void list_fields(Is<Timing> auto& x, auto io) {
  io.required("seconds", x.seconds);
  io.optional("tokens", x.tokens, "bytes", x.bytes, "metrics", x.metrics, "spoiled", x.spoiled);
  io.optional("flop_count", x.flop_count);
}
void list_fields(Is<Verification> auto& x, auto io) {
  io.required("bits", x.bits);
  io.optional("token_hash", x.token_hash, "finite", x.finite, "tolerance_used", x.tolerance_used);
  io.optional("failure", x.failure);
}
void list_fields(Is<KernelProfile> auto& x, auto io) {
  io.optional("site", x.site, "name", x.name, "launches", x.launches, "seconds", x.seconds);
  io.optional("grid", x.grid, "block", x.block, "registers", x.registers);
  io.optional("shared_bytes", x.shared_bytes, "theoretical_occupancy", x.theoretical_occupancy);
  io.optional("limiter", x.limiter, "achieved_occupancy", x.achieved_occupancy);
  io.optional("dram_throughput", x.dram_throughput, "sm_throughput", x.sm_throughput);
  io.optional("missing", x.missing, "bytes", x.bytes, "gap_seconds", x.gap_seconds);
  io.optional("spans", x.spans, "sites", x.sites, "flop_count", x.flop_count);
}
void list_fields(Is<DecodeRequest> auto& x, auto io) {
  io.optional("steps", x.steps, "prompts", x.prompts, "prompt_pass", x.prompt_pass);
  io.optional("logits_file", x.logits_file);
}
void list_fields(Is<Decoded> auto& x, auto io) {
  io.required("tokens", x.tokens, "bits", x.bits);
  io.optional("seconds", x.seconds, "bytes", x.bytes, "timed_tokens", x.timed_tokens);
  io.optional("flop_count", x.flop_count);
}
void list_fields(Is<Check> auto& x, auto io) {
  io.required("operation", x.operation, "variant", x.variant, "passed", x.passed);
  io.optional("tolerance_used", x.tolerance_used, "cases", x.cases, "failure", x.failure);
}
void list_fields(Is<CheckReport> auto& x, auto io) {
  io.required("checks", x.checks);
  io.optional("environment", x.environment);
}

// Both take pairs of a key and a field.
struct FieldWriter {
  Json& json;

  void required(const char* key, const auto& field, const auto&... rest) const {
    json[key] = field;
    if constexpr (sizeof...(rest) > 0) required(rest...);
  }
  void optional(const char* key, const auto& field, const auto&... rest) const {
    if constexpr (requires { field.has_value(); }) {
      if (field) json[key] = *field;
    } else if constexpr (requires { field.empty(); }) {
      if (!field.empty()) json[key] = field;
    } else {
      json[key] = field;
    }
    if constexpr (sizeof...(rest) > 0) optional(rest...);
  }
};

struct FieldReader {
  const Json& json;

  void required(const char* key, auto& field, auto&&... rest) const {
    if (!has(key)) throw std::invalid_argument("'" + std::string(key) + "' is missing");
    optional(key, field);
    if constexpr (sizeof...(rest) > 0) required(rest...);
  }
  void optional(const char* key, auto& field, auto&&... rest) const {
    try {
      if (has(key)) read(json[key], field);
    } catch (const Json::exception&) {
      throw std::invalid_argument("'" + std::string(key) + "' has the wrong type");
    } catch (const std::out_of_range&) {
      throw std::invalid_argument("'" + std::string(key) + "' is out of range");
    }
    if constexpr (sizeof...(rest) > 0) optional(rest...);
  }

 private:
  bool has(const char* key) const { return json.contains(key) && !json[key].is_null(); }

  template <class T>
  static void read(const Json& value, T& field) {
    if constexpr (std::is_integral_v<T>) {
      // The cast of a number such as 1e30 would be undefined.
      using Limits = std::numeric_limits<T>;
      const double number = value.is_number_float() ? value.get<double>() : 0;
      if (number < double(Limits::min()) || number >= double(Limits::max())) {
        throw std::out_of_range("number");
      }
    }
    field = value.get<T>();
  }
  template <class T>
  static void read(const Json& value, std::optional<T>& field) {
    read(value, field.emplace());
  }
  template <class T>
  static void read(const Json& value, std::vector<T>& field) {
    field.clear();
    for (const Json& item : value.get_ref<const Json::array_t&>()) read(item, field.emplace_back());
  }
  template <class T, size_t kSize>
  static void read(const Json& value, std::array<T, kSize>& field) {
    for (size_t i = 0; i < kSize; ++i) read(value.at(i), field[i]);
  }
  // Labels may arrive as numbers or lists, such as a shape of [5120, 17408].
  static void read(const Json& value, std::string& field) {
    field = value.is_string() ? value.get<std::string>() : value.dump();
  }
  static void read(const Json& value, std::map<std::string, std::string>& field) {
    for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) {
      if (!item.is_null()) read(item, field[key]);
    }
  }
};

template <class T>
concept Message = requires(T& x, FieldWriter io) {
  list_fields(x, io);
};

template <Message T>
void to_json(Json& json, const T& x) {
  json = Json::object();
  if constexpr (Is<T, Cell>) {
    if (x.extra.is_object()) json = x.extra;
  }
  list_fields(x, FieldWriter{json});
}

template <Message T>
void from_json(const Json& json, T& x) {
  list_fields(x, FieldReader{json});
  if constexpr (Is<T, Timing>) {
    if (json.value("spoiled", Json()) == false) x.spoiled.clear();
  }
  if constexpr (Is<T, Cell>) {
    const Json known = x;
    for (const auto& item : json.items()) {
      if (!known.contains(item.key()) && !item.value().is_null()) {
        x.extra[item.key()] = item.value();
      }
    }
  }
}

// JSON has no NaN or infinity, and null would read as "not checked".
inline void saturate(std::optional<double>& tolerance_used) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  if (tolerance_used && !(*tolerance_used <= kLargest)) tolerance_used = kLargest;
}

inline Json perform(Worker& worker, const Json& request) {
  std::string op;
  Cell cell;
  Plan plan;
  const FieldReader fields{request};
  fields.required("op", op);
  fields.optional("cell", cell, "plan", plan);
  const auto handle = [&] {
    Handle value = 0;
    fields.required("handle", value);
    return value;
  };

  if (op == "describe") {
    Json reply = worker.describe(cell);
    reply["protocol"] = kProtocol;
    return reply;
  }
  if (op == "prepare") return worker.prepare(cell, plan);
  if (op == "run") return worker.run(handle());
  if (op == "release") {
    worker.release(handle());
    return Json::object();
  }
  if (op == "verify") {
    Verification verification = worker.verify(handle());
    saturate(verification.tolerance_used);
    return verification;
  }
  if (op == "profile") return {{"kernels", worker.profile(handle())}};
  if (op == "isolate") {
    std::string site, variant;
    fields.required("site", site, "variant", variant);
    return {{"seconds", worker.isolate(handle(), site, variant)}};
  }
  if (op == "decode") return worker.decode(handle(), request.get<DecodeRequest>());
  if (op == "check") {
    CheckReport report = worker.check();
    for (Check& check : report.checks) saturate(check.tolerance_used);
    return report;
  }
  throw Worker::unsupported(op);
}

// The reply to one request line, without its newline.
inline std::string answer(Worker& worker, const std::string& line) {
  const Json request = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  Json reply;
  const auto fail = [&](FailureKind kind, const char* why) {
    reply = {{"error", why}, {"kind", kind}};
  };
  try {
    if (!request.is_object()) throw std::invalid_argument("the request is not a JSON object");
    reply = perform(worker, request);
  } catch (const Failure& failure) {
    fail(failure.kind(), failure.what());
  } catch (const std::invalid_argument& error) {
    fail(FailureKind::kInvalidInput, error.what());
  } catch (const std::bad_alloc&) {
    fail(FailureKind::kOutOfMemory, "out of host memory");
  } catch (const std::exception& error) {
    fail(FailureKind::kFatal, error.what());
  }
  reply["id"] = request.contains("id") ? request["id"] : Json();
  return reply.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Answers requests until standard input closes, and returns an exit status. From here on, whatever
// the engine writes to standard output goes to standard error.
inline int serve(Worker& worker) {
  const std::unique_ptr<FILE, int (*)(FILE*)> replies(
      fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w"), std::fclose);
  if (!replies || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return 1;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty()) continue;
    const std::string reply = answer(worker, line) + '\n';
    if (std::fputs(reply.c_str(), replies.get()) < 0 || std::fflush(replies.get()) != 0) return 1;
  }
  return 0;
}

}  // namespace abba::sdk
