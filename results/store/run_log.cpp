#include "results/store/run_log.hpp"

#include <fmt/format.h>

namespace abba::results {
namespace {

Json now(Database& database) {
  return database.query("SELECT strftime('%Y-%m-%dT%H:%M:%fZ') AS now")[0]["now"];
}

// The newest run is found by its stamp, so a stamp is never before one that is already here,
// whichever of the two clocks was wrong.
Json stamp_after_every_run(Database& database) {
  return database.query(R"sql(
      SELECT max(stamp) AS stamp FROM (
        SELECT strftime('%Y-%m-%dT%H:%M:%fZ') AS stamp
        UNION ALL SELECT strftime('%Y-%m-%dT%H:%M:%fZ', max(started), '+0.001 seconds') FROM runs
        UNION ALL SELECT strftime('%Y-%m-%dT%H:%M:%fZ', max(finished), '+0.001 seconds') FROM runs
      ))sql")[0]["stamp"];
}

std::optional<Objection> read_fault(const Json& row) {
  if (row["fault"].is_null()) return std::nullopt;
  return Objection{row["fault"].get<Status>(), text_or_empty(row["message"])};
}

template <class Queues, class Key>
auto take_first(Queues& queues, const Key& key) {
  std::optional<typename Queues::mapped_type::value_type> first;
  if (const auto found = queues.find(key); found != queues.end() && !found->second.empty()) {
    first = std::move(found->second.front());
    found->second.pop_front();
  }
  return first;
}

}  // namespace

RunState true_state(RunState recorded, const std::string& host, const std::string& uid) {
  const bool killed =
      recorded == RunState::kRunning && host == base::host_name() && !base::FileLock::is_held(uid);
  return killed ? RunState::kInterrupted : recorded;
}

std::optional<DatedRun> first_run_in_the_future(Database& database) {
  const Json found = database.query(R"sql(
      SELECT id, coalesce(finished, started) AS stamp FROM runs
      WHERE stamp > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+1 minute') ORDER BY stamp LIMIT 1)sql");
  if (found.empty()) return std::nullopt;
  return DatedRun{found[0]["id"], found[0]["stamp"]};
}

void put_speedup(Json& row, const std::optional<Speedup>& speedup) {
  const bool bounded = speedup && speedup->bounded();
  row["speedup"] = speedup ? Json(speedup->estimate) : Json();
  row["low"] = bounded ? Json(speedup->low) : Json();
  row["high"] = bounded ? Json(speedup->high) : Json();
}

RunLog::RunLog(Database& database, RunKind kind, const Json& settings) : database_(database) {
  const std::string uid = database_.query("SELECT lower(hex(randomblob(16))) AS uid")[0]["uid"];
  alive_.emplace(base::FileLock::named(uid)).try_take();
  id_ = database_.insert("runs", {{"uid", uid},
                                  {"kind", kind},
                                  {"state", RunState::kRunning},
                                  {"started", stamp_after_every_run(database_)},
                                  {"host", base::host_name()},
                                  {"abba_version", ABBA_VERSION},
                                  {"settings", settings}});
}

RunLog::RunLog(Database& database, int64_t unfinished_run)
    : database_(database), id_(unfinished_run) {
  const std::string uid = database_.query("SELECT uid FROM runs WHERE id = ?", {id_}).at(0)["uid"];
  if (!alive_.emplace(base::FileLock::named(uid)).try_take()) {
    throw std::invalid_argument(fmt::format("run {} is still going, in another process", id_));
  }
  database_.update("runs", id_,
                   {{"state", RunState::kRunning},
                    {"host", base::host_name()},
                    {"finished", nullptr},
                    {"error", nullptr}});
  load_history();
}

void RunLog::load_history() {
  for (const Json& row : database_.query(
           "SELECT p.* FROM plans p JOIN cells c ON c.id = p.cell_id WHERE run_id = ?", {id_})) {
    plans_[{row["cell_id"].get<int64_t>(), row["variants"].get<sdk::Plan>()}] = row["id"];
  }
  for (const Json& row :
       database_.query("SELECT v.* FROM verifications v JOIN plans p ON p.id = v.plan_id JOIN "
                       "cells c ON c.id = p.cell_id WHERE run_id = ? ORDER BY v.id",
                       {id_})) {
    past_inspections_[row["plan_id"]].push_back(
        {row["idle_sites"].get<std::set<std::string>>(),
         {text_or_empty(row["bits"]), text_or_empty(row["token_hash"]), maybe<bool>(row["finite"]),
          maybe<double>(row["tolerance_used"])},
         maybe<bool>(row["stable"]),
         read_fault(row)});
  }
  for (const Json& row :
       database_.query("SELECT * FROM comparisons WHERE run_id = ? ORDER BY id", {id_})) {
    ComparisonHistory history{.id = row["id"], .fault = read_fault(row)};
    for (const Json& past : database_.query("SELECT * FROM replicates WHERE comparison_id = ? AND "
                                            "log_speedup IS NOT NULL ORDER BY id",
                                            {history.id})) {
      history.replicates.push_back({past["log_speedup"], past["seconds_a"], past["seconds_b"],
                                    maybe<int64_t>(past["tokens_b"]),
                                    maybe<int64_t>(past["bytes_b"]), past["measuring_seconds"]});
      for (const Json& sample :
           database_.query("SELECT arm, seconds FROM samples WHERE replicate_id = ? AND "
                           "spoiled IS NULL ORDER BY block, position",
                           {past["id"]})) {
        history.replicates.back().samples.push_back(
            {sample["arm"] == "a" ? Side::kA : Side::kB, {sample["seconds"].get<double>()}});
      }
    }
    past_comparisons_[{row["purpose"].get<Purpose>(), row["plan_a"].get<int64_t>(),
                       row["plan_b"].get<int64_t>()}]
        .push_back(std::move(history));
  }
}

void RunLog::save_time() {
  const Spent spent = clock_();
  database_.query(
      "UPDATE runs SET seconds = coalesce(seconds, 0) + ?, "
      "worker_seconds = coalesce(worker_seconds, 0) + ? WHERE id = ?",
      {spent.seconds - saved_.seconds, spent.worker_seconds - saved_.worker_seconds, id_});
  saved_ = spent;
}

void RunLog::finish(RunState state, const std::string& error) {
  database_.transaction([&] {
    save_time();
    database_.update(
        "runs", id_,
        {{"state", state}, {"error", error}, {"finished", stamp_after_every_run(database_)}});
  });
}

int64_t RunLog::plan_id(int64_t cell, const sdk::Plan& plan) {
  int64_t& id = plans_[{cell, plan}];
  if (id == 0) id = database_.insert("plans", {{"cell_id", cell}, {"variants", plan}});
  return id;
}

std::optional<Inspection> RunLog::recall_inspection(int64_t plan) {
  return take_first(past_inspections_, plan);
}

void RunLog::add_inspection(int64_t plan, const Inspection& inspection) {
  const auto& [idle_sites, verification, stable, fault] = inspection;
  database_.insert("verifications", {{"plan_id", plan},
                                     {"idle_sites", idle_sites},
                                     {"bits", verification.bits},
                                     {"token_hash", verification.token_hash},
                                     {"finite", or_null(verification.finite)},
                                     {"tolerance_used", or_null(verification.tolerance_used)},
                                     {"stable", or_null(stable)},
                                     {"fault", fault ? Json(fault->status) : Json()},
                                     {"message", fault ? fault->why : ""}});
}

ComparisonHistory RunLog::open_comparison(const ComparisonHead& head) {
  if (auto past =
          take_first(past_comparisons_, std::tuple(head.purpose, head.plan_a, head.plan_b))) {
    return *past;
  }
  return {database_.insert("comparisons", {{"run_id", id_},
                                           {"purpose", head.purpose},
                                           {"title", head.title},
                                           {"site", head.site},
                                           {"name_a", head.name_a},
                                           {"name_b", head.name_b},
                                           {"plan_a", head.plan_a},
                                           {"plan_b", head.plan_b},
                                           {"threshold", head.threshold}})};
}

int64_t RunLog::begin_replicate(int64_t comparison) {
  return database_.insert("replicates",
                          {{"comparison_id", comparison}, {"started", now(database_)}});
}

void RunLog::add_block(int64_t replicate, int block, std::span<const Sample> samples,
                       const std::string& spoiled) {
  static const std::string kInsert = "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)";
  database_.transaction([&] {
    int position = 0;
    for (const auto& [side, timing] : samples) {
      Json values;
      for (const sdk::Metric& metric : timing.metrics) {
        values[metric.name] = metric.value;
        if (metric.name.empty() || !metrics_.insert(metric.name).second) continue;
        database_.put("metrics", {{"run_id", id_},
                                  {"name", metric.name},
                                  {"unit", metric.unit},
                                  {"direction", metric.direction}});
      }
      database_.query(kInsert, {replicate, block, position++, side == Side::kA ? "a" : "b",
                                timing.seconds, spoiled, values});
    }
  });
}

void RunLog::end_replicate(int64_t id, const Replicate& replicate, int64_t comparison,
                           const ComparisonResult& so_far) {
  Json result = {{"replicates", so_far.replicates},
                 {"verdict", so_far.verdict},
                 {"seconds_a", so_far.seconds_a},
                 {"seconds_b", so_far.seconds_b},
                 {"measuring_seconds", so_far.measuring_seconds}};
  put_speedup(result, so_far.speedup);
  database_.transaction([&] {
    database_.update("replicates", id,
                     {{"log_speedup", replicate.log_speedup},
                      {"seconds_a", replicate.seconds_a},
                      {"seconds_b", replicate.seconds_b},
                      {"tokens_b", or_null(replicate.tokens_b)},
                      {"bytes_b", or_null(replicate.bytes_b)},
                      {"measuring_seconds", replicate.measuring_seconds}});
    database_.update("comparisons", comparison, result);
    save_time();
  });
}

void RunLog::discard_replicates(int64_t comparison) {
  database_.transaction([&] {
    database_.query("UPDATE replicates SET log_speedup = NULL WHERE comparison_id = ?",
                    {comparison});
    Json result = {{"replicates", 0}, {"verdict", nullptr}};
    put_speedup(result, std::nullopt);
    database_.update("comparisons", comparison, result);
  });
}

void RunLog::end_replicate_alone(int64_t id, const Replicate& replicate) {
  database_.transaction([&] {
    database_.update("replicates", id,
                     {{"seconds_b", replicate.seconds_b},
                      {"tokens_b", or_null(replicate.tokens_b)},
                      {"bytes_b", or_null(replicate.bytes_b)},
                      {"measuring_seconds", replicate.measuring_seconds}});
    save_time();
  });
}

void RunLog::set_seconds_alone(int64_t comparison, double seconds) {
  database_.update("comparisons", comparison, {{"seconds_b", seconds}});
}

void RunLog::set_identical(int64_t comparison) {
  Json result = {{"verdict", Status::kSame}, {"message", "it is the tuned plan"}};
  put_speedup(result, Speedup());
  database_.update("comparisons", comparison, result);
}

void RunLog::set_fault(int64_t comparison, const Objection& fault) {
  database_.update("comparisons", comparison, {{"fault", fault.status}, {"message", fault.why}});
}

void RunLog::clear_fault(int64_t comparison) {
  database_.update("comparisons", comparison, {{"fault", nullptr}, {"message", nullptr}});
}

sdk::Plan RunLog::plan_b_of(int64_t comparison) {
  const Json rows = database_.query(
      "SELECT variants FROM comparisons c JOIN plans p ON p.id = c.plan_b WHERE c.id = ?",
      {comparison});
  return rows.at(0)["variants"].get<sdk::Plan>();
}

int64_t RunLog::add_fault(int64_t comparison, Side side, const Objection& fault) {
  return database_.insert("faults", {{"comparison_id", comparison},
                                     {"arm", side == Side::kA ? "a" : "b"},
                                     {"fault", fault.status},
                                     {"message", fault.why},
                                     {"excused", false}});
}

void RunLog::excuse_fault(int64_t id) { database_.update("faults", id, {{"excused", true}}); }

std::vector<ArmFault> RunLog::crashes_and_hangs() {
  std::vector<ArmFault> faults;
  for (const Json& row : database_.query(R"sql(
      SELECT f.arm, f.fault, f.message, p.variants
      FROM faults f JOIN comparisons c ON c.id = f.comparison_id
      JOIN plans p ON p.id = iif(f.arm = 'a', c.plan_a, c.plan_b)
      WHERE c.run_id = ? AND NOT f.excused AND f.fault IN ('crashed', 'timed-out')
      ORDER BY f.id)sql",
                                         {id_})) {
    faults.push_back({row["arm"] == "a" ? Side::kA : Side::kB,
                      row["variants"].get<sdk::Plan>(),
                      {row["fault"].get<Status>(), text_or_empty(row["message"])}});
  }
  return faults;
}

void RunLog::set_exactness(int64_t comparison, std::optional<bool> bits,
                           std::optional<bool> tokens) {
  database_.update("comparisons", comparison,
                   {{"bit_exact", or_null(bits)}, {"same_tokens", or_null(tokens)}});
}

}  // namespace abba::results
