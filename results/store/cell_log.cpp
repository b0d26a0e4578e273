#include "results/store/cell_log.hpp"

#include <fmt/format.h>

#include "results/store/arithmetic_names.hpp"

namespace abba::results {
namespace {

std::string value_of(const sdk::Environment& environment, const std::string& key) {
  const auto found = environment.find(key);
  return found == environment.end() ? "" : found->second;
}

std::string variants_in(const sdk::KernelProfile& kernel, const sdk::Plan& plan) {
  std::string variants;
  for (const std::string& site : kernel.served_sites()) {
    variants.append(variants.empty() ? "" : "+").append(value_of(plan, site));
  }
  return variants;
}

Json environment_row(RunLog& run, const std::string& worker, const sdk::Environment& environment) {
  const std::string dirty = value_of(environment, "dirty");
  const bool yes = dirty == "true" || dirty == "1", no = dirty == "false" || dirty == "0";
  return {{"run_id", run.id()},
          {"worker", worker},
          {"device", value_of(environment, "device")},
          {"driver", value_of(environment, "driver")},
          {"compiler", value_of(environment, "compiler")},
          {"git_commit", value_of(environment, "commit")},
          {"dirty", yes || no ? Json(yes) : Json()},
          {"environment", environment}};
}

}  // namespace

CellLog::CellLog(RunLog& run, const std::string& worker, const sdk::Environment& environment)
    : run_(run), id_(database().insert("cells", environment_row(run, worker, environment))) {}

CellLog::CellLog(RunLog& run, const std::string& worker, const sdk::Cell& cell,
                 const sdk::Description& description)
    : run_(run) {
  Json row = environment_row(run, worker, description.environment);
  Json extra = cell;
  for (const char* key : {"phase", "batch", "context", "sampling"}) {
    row[key] = extra[key];
    extra.erase(key);
  }
  extra.erase("model");
  row.update({{"model", description.workload},
              {"seeded", description.seeded},
              {"extra", extra},
              {"bandwidth", or_null(description.bandwidth)}});
  database().transaction([&] {
    id_ = database().insert("cells", row);
    add_sites(description.sites);
    if (const auto peak = description.peak_flop_rate)
      add_counters(kPeakBenchmark, {{"flop_rate", *peak}});
  });
}

void CellLog::add_counters(const char* name, const Json& counters) {
  database().insert("benchmarks", {{"cell_id", id_}, {"name", name}, {"counters", counters}});
}

void CellLog::add_sites(std::span<const sdk::Site> sites) {
  int position = 0;
  for (const sdk::Site& site : sites) {
    database().insert("sites", {{"cell_id", id_},
                                {"site", site.name},
                                {"position", position++},
                                {"operation", site.operation},
                                {"shape", site.shape},
                                {"types", site.types},
                                {"default_variant", site.default_variant}});
    int place = 0;
    for (const sdk::Variant& variant : site.variants) {
      database().insert(
          "variants",
          {{"cell_id", id_},
           {"site", site.name},
           {"variant", variant.name},
           {"position", place++},
           {"numerics", variant.numerics},
           {"fingerprint", variant.fingerprint},
           {"parameters", variant.parameters.is_structured() ? variant.parameters : Json()}});
    }
  }
}

Json CellLog::tuned_cell() {
  const Json found = database().query(R"sql(
      SELECT c.id FROM cells this
      JOIN cells c USING (model, device, phase, batch, context, sampling, extra)
      JOIN tunings t ON t.cell_id = c.id
      JOIN runs r ON r.id = c.run_id
      WHERE this.id = ?1 AND r.state = 'complete' AND c.driver IS this.driver
        AND json_extract(c.environment, '$.threads')
            IS json_extract(this.environment, '$.threads')
      ORDER BY r.finished DESC, r.id DESC LIMIT 1)sql",
                                      {id_});
  return found.empty() ? Json() : found[0]["id"];
}

sdk::Plan CellLog::stored_choices() {
  sdk::Plan plan;
  for (const Json& row : database().query(R"sql(
      SELECT old.site, old.variant FROM (
        SELECT h.*,
               row_number() OVER (PARTITION BY h.site ORDER BY r.finished DESC, r.id DESC) AS age
        FROM cells this
        JOIN cells c USING (model, device, phase, batch, context, sampling, extra)
        JOIN chosen_variants h ON h.cell_id = c.id
        JOIN runs r ON r.id = c.run_id
        WHERE this.id = ?1 AND h.tuned AND r.state = 'complete' AND c.driver IS this.driver
          AND json_extract(c.environment, '$.threads')
              IS json_extract(this.environment, '$.threads')) old
      JOIN sites s ON s.cell_id = ?1 AND s.site = old.site
      JOIN variants v ON v.cell_id = ?1 AND v.site = old.site AND v.variant = old.variant
      WHERE age = 1
        AND (v.fingerprint, s.shape, s.types) IS (old.fingerprint, old.shape, old.types))sql",
                                          {id_})) {
    plan[row["site"]] = row["variant"];
  }
  return plan;
}

std::map<std::pair<std::string, std::string>, std::optional<double>> CellLog::profiled() {
  std::map<std::pair<std::string, std::string>, std::optional<double>> seconds;
  for (const Json& row :
       database().query("SELECT site, variant, sum(coalesce(launches, 1) * seconds) AS seconds "
                        "FROM variant_kernels WHERE cell_id = ? GROUP BY site, variant",
                        {id_})) {
    seconds[{text_or_empty(row["site"]), text_or_empty(row["variant"])}] =
        maybe<double>(row["seconds"]);
  }
  return seconds;
}

void CellLog::add_kernels(const sdk::Plan& plan, std::span<const sdk::KernelProfile> kernels) {
  const int64_t profiled_plan = plan_id(plan);
  const auto known = profiled();
  database().transaction([&] {
    for (const sdk::KernelProfile& kernel : kernels) {
      const std::vector<std::string> served = kernel.served_sites();
      std::set<std::string> sites(served.begin(), served.end());
      // Nothing tells how a chain's time divides among its sites.
      const double share = 1 / static_cast<double>(sites.size());
      std::erase_if(sites, [&](const auto& site) {
        return known.contains({site, value_of(plan, site)});
      });
      if (sites.empty()) continue;
      Json row = kernel;  // The columns carry the protocol's names.
      row.erase("sites");
      row.erase("flop_count");
      row.update(
          {{"cell_id", id_}, {"plan_id", profiled_plan}, {"variant", variants_in(kernel, plan)}});
      const int64_t id = database().insert("kernels", row);
      for (const std::string& site : sites) {
        database().insert("kernel_sites", {{"kernel_id", id},
                                           {"cell_id", id_},
                                           {"site", site},
                                           {"variant", value_of(plan, site)},
                                           {"share", share}});
      }
    }
  });
}

void CellLog::put_profile(const sdk::Plan& plan, const sdk::Timing& timing,
                          std::span<const sdk::KernelProfile> kernels) {
  const int64_t profiled_plan = plan_id(plan);
  database().transaction([&] {
    // The old kernels stay, without a site, since a merge counts on rows with ids never going.
    for (const sdk::KernelProfile& kernel : kernels) {
      for (const std::string& site : kernel.served_sites()) {
        database().query(
            "DELETE FROM kernel_sites WHERE cell_id = ? AND site IS ? AND variant IS ?",
            {id_, site, value_of(plan, site)});
      }
    }
    add_kernels(plan, kernels);
    std::map<std::string, double> flop_counts;
    for (const sdk::KernelProfile& kernel : kernels) {
      if (kernel.flop_count) flop_counts[kernel.site] += static_cast<double>(*kernel.flop_count);
    }
    if (!flop_counts.empty()) add_counters(kSitesBenchmark, flop_counts);
    database().put("profiles", {{"cell_id", id_},
                                {"plan_id", profiled_plan},
                                {"seconds", timing.seconds},
                                {"tokens", or_null(timing.tokens)},
                                {"bytes", or_null(timing.bytes)},
                                {"spoiled", timing.spoiled}});
  });
}

void CellLog::put_flop_rate(std::optional<int64_t> flop_count, double seconds) {
  if (!flop_count) return;
  add_counters(kRunBenchmark, {{"flop_rate", static_cast<double>(*flop_count) / seconds}});
}

void CellLog::link_profile_to_tune() {
  database().query("UPDATE profiles SET tuned_cell_id = ? WHERE cell_id = ?", {tuned_cell(), id_});
}

void CellLog::add_isolation(const std::string& site, const std::string& variant,
                            std::optional<double> seconds, const std::string& error) {
  database().insert("isolations", {{"cell_id", id_},
                                   {"site", site},
                                   {"variant", variant},
                                   {"seconds", or_null(seconds)},
                                   {"error", error}});
}

void CellLog::put_trials(const std::string& site, const std::map<std::string, Trial>& trials) {
  database().transaction([&] {
    database().query("DELETE FROM trials WHERE cell_id = ? AND site = ?", {id_, site});
    for (const auto& [variant, trial] : trials) {
      Json row = {{"cell_id", id_},
                  {"site", site},
                  {"variant", variant},
                  {"status", trial.status},
                  {"reason", trial.reason},
                  {"against", trial.against},
                  {"comparison_id", or_null(trial.comparison)},
                  {"bits", trial.bits},
                  {"bit_exact", or_null(trial.bit_exact)}};
      put_speedup(row, trial.speedup);
      database().insert("trials", row);
    }
  });
}

void CellLog::put_class_winner(const std::string& site, const std::string& numerics,
                               const std::string& variant, const Trial& trial) {
  Json row = {{"cell_id", id_},           {"site", site},
              {"numerics", numerics},     {"variant", variant},
              {"against", trial.against}, {"comparison_id", or_null(trial.comparison)}};
  put_speedup(row, trial.speedup);
  database().put("class_winners", row);
}

void CellLog::clear_class_winners() {
  database().query("DELETE FROM class_winners WHERE cell_id = ?", {id_});
}

void CellLog::put_tuning(const Tuning& tuning) {
  Json row = {{"cell_id", id_},
              {"bits_policy", tuning.bits_policy},
              {"baseline", tuning.baseline},
              {"comparison_id", or_null(tuning.comparison)},
              {"bits", tuning.bits},
              {"bit_exact", or_null(tuning.bit_exact)},
              {"tokens_per_second", or_null(tuning.tokens_per_second)},
              {"roofline_fraction", or_null(tuning.roofline_fraction)},
              {"ending", tuning.ending},
              {"untried", tuning.untried},
              {"restored", tuning.restored}};
  put_speedup(row, tuning.speedup);
  database().transaction([&] {
    database().put("tunings", row);
    for (const Choice& choice : tuning.choices) {
      database().put("choices", {{"cell_id", id_},
                                 {"site", choice.site},
                                 {"variant", choice.variant},
                                 {"pinned", choice.pinned},
                                 {"idle", choice.idle},
                                 {"tuned", choice.tuned}});
    }
  });
}

void CellLog::put_calibration(const Calibration& calibration) {
  Json resolutions = Json::array();
  for (const auto& [change, replicates, seconds] : calibration.resolutions) {
    resolutions.push_back({{"change", change}, {"replicates", replicates}, {"seconds", seconds}});
  }
  database().put("calibrations", {{"cell_id", id_},
                                  {"run_noise", calibration.run_noise},
                                  {"replicate_noise", calibration.replicate_noise},
                                  {"replicate_seconds", calibration.replicate_seconds},
                                  {"resolutions", resolutions}});
}

void CellLog::add_checks(std::span<const sdk::Check> checks) {
  database().transaction([&] {
    for (const sdk::Check& check : checks) {
      Json row = check;  // The columns carry the protocol's names.
      row["cell_id"] = id_;
      database().insert("checks", row);
    }
  });
}

void CellLog::add_benchmarks(std::span<const Benchmark> benchmarks) {
  database().transaction([&] {
    for (const Benchmark& benchmark : benchmarks) {
      database().insert("benchmarks", {{"cell_id", id_},
                                       {"name", benchmark.name},
                                       {"aggregate", benchmark.aggregate},
                                       {"iterations", or_null(benchmark.iterations)},
                                       {"seconds", or_null(benchmark.seconds)},
                                       {"cpu_seconds", or_null(benchmark.cpu_seconds)},
                                       {"counters", benchmark.counters},
                                       {"label", benchmark.label},
                                       {"error", benchmark.error}});
    }
  });
}

sdk::Plan last_baseline_of(Database& database, int64_t cell_id) {
  const Json found = database.query(R"sql(
      SELECT p.variants FROM cells this
      JOIN cells c USING (model, device)
      JOIN tunings t ON t.cell_id = c.id AND t.baseline IN ('default', ?2)
      JOIN runs r ON r.id = c.run_id AND r.state = 'complete'
      JOIN comparisons m ON m.id = t.comparison_id
      JOIN plans p ON p.id = m.plan_a
      WHERE this.id = ?1
      ORDER BY EXISTS (SELECT 1 FROM choices WHERE cell_id = c.id AND pinned),
               (c.phase, c.batch, c.context, c.sampling)
                 IS NOT (this.phase, this.batch, this.context, this.sampling),
               r.finished DESC, r.id DESC LIMIT 1)sql",
                                    {cell_id, sdk::kFormerDefault});
  return found.empty() ? sdk::Plan() : found[0]["variants"].get<sdk::Plan>();
}

std::optional<int64_t> cell_of_run(Database& database, int64_t run) {
  return maybe<int64_t>(
      database.query("SELECT min(id) AS id FROM cells WHERE run_id = ?", {run})[0]["id"]);
}

std::string change_since(Database& database, int64_t cell_id, const sdk::Description& description) {
  const Json cell = database.query("SELECT * FROM cells WHERE id = ?", {cell_id}).at(0);
  if (cell["model"] != description.workload) return "the model has changed";
  for (const auto& [key, name] :
       {std::pair("device", "device"), {"driver", "driver"}, {"threads", "thread count"}}) {
    if (cell["environment"].value(key, "") != value_of(description.environment, key)) {
      return fmt::format("the {} has changed", name);
    }
  }
  std::set<std::array<std::string, 3>> before, now;
  for (const Json& row : database.query("SELECT * FROM variants WHERE cell_id = ?", {cell_id})) {
    before.insert({row["site"], row["variant"], text_or_empty(row["fingerprint"])});
  }
  for (const sdk::Site& site : description.sites) {
    for (const sdk::Variant& variant : site.variants) {
      now.insert({site.name, variant.name, variant.fingerprint});
    }
  }
  return before == now ? "" : "the variants or their fingerprints have changed";
}

}  // namespace abba::results
