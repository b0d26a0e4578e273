#include "results/store/night_findings.hpp"

#include <fmt/format.h>

#include "results/store/night_log.hpp"

namespace abba::results {
namespace {

// Adds findings that share a side and a range of commits.
class Findings {
 public:
  Findings(Database& database, int64_t night_cell, const Json& source)
      : database_(database), shared_{{"night_cell_id", night_cell}} {
    for (const char* key : {"against", "from_commit", "to_commit", "comparison_id"}) {
      shared_[key] = source.value(key, Json());
    }
  }

  std::string side() const { return words_for(shared_["against"].get<Against>()); }

  void add(FindingKind kind, bool fails, const std::string& message, Json row = Json::object()) {
    row.update(shared_);
    row.update({{"kind", kind}, {"fails", fails}, {"message", message}});
    database_.insert("findings", row);
  }

  void add_changed_bits(bool fails, const Json& source) {
    const std::string what = "the bits differ from those of " + side();
    if (source["was"] == source["now"]) {
      add(FindingKind::kChangedBits, fails, what + ", though only in a longer decode");
    } else {
      add(FindingKind::kChangedBits, fails, what, {{"was", source["was"]}, {"now", source["now"]}});
    }
  }

 private:
  Database& database_;
  Json shared_;
};

double percent_slower(const Json& speedup) { return 100 * (1 / speedup.get<double>() - 1); }

// Returns whether it found that the bits changed since last night.
bool from_comparisons(Database& database, int64_t night_cell) {
  bool changed_since_last_night = false;
  for (const Json& row : database.query(R"sql(
      SELECT k.*, m.verdict, m.speedup, m.low, m.high, m.bit_exact, m.fault, m.message,
             json_extract(r.settings, '$.bits') AS policy,
             (SELECT ' in ' || json_extract(c.extra, '$.figure')
              FROM plans p JOIN cells c ON c.id = p.cell_id WHERE p.id = m.plan_b
                AND (SELECT count(*) FROM comparisons WHERE run_id = r.id) > 1) AS in_figure,
             (SELECT bits FROM verifications WHERE plan_id = m.plan_a ORDER BY id DESC) AS was,
             (SELECT bits FROM verifications WHERE plan_id = m.plan_b ORDER BY id DESC) AS now
      FROM night_comparisons k JOIN comparisons m ON m.id = k.comparison_id
      JOIN runs r ON r.id = m.run_id WHERE k.night_cell_id = ? ORDER BY k.against)sql",
                                        {night_cell})) {
    Findings findings(database, night_cell, row);
    if (row["fault"] == Json(Status::kWrong)) {
      findings.add(FindingKind::kWrong, true,
                   fmt::format("{} (A is {}, and B is tonight)", text_or_empty(row["message"]),
                               findings.side()));
    }
    if (row["verdict"] == Json(Status::kSlower)) {
      findings.add(
          FindingKind::kRegression, true,
          fmt::format("{:.2f}% [{:.2f}%, {:.2f}%] slower than {}{}", percent_slower(row["speedup"]),
                      percent_slower(row["high"]), percent_slower(row["low"]), findings.side(),
                      text_or_empty(row["in_figure"])));
    }
    if (row["bit_exact"] == false) {
      findings.add_changed_bits(
          row["policy"] == Json(BitsPolicy::kKeep) || row["fault"] == Json(Status::kChangesBits),
          row);
      if (row["against"] == Json(Against::kLastNight)) changed_since_last_night = true;
    }
    if (row["fault"] == Json(Status::kInconclusive)) {
      findings.add(FindingKind::kUndecided, false,
                   fmt::format("against {}, {}", findings.side(), text_or_empty(row["message"])));
    }
  }
  return changed_since_last_night;
}

// Another device has other choices and bits by right, so only tunes of one device are compared.
void from_tunes(Database& database, int64_t night_cell, bool bits_are_reported) {
  for (const Json& tunes : database.query(R"sql(
      SELECT 'last-night' AS against, a.id AS a, b.id AS b, a.git_commit AS from_commit,
             b.git_commit AS to_commit, s.bits AS was, t.bits AS now, t.bits_policy,
             EXISTS (SELECT 1 FROM plans p JOIN verifications v ON v.plan_id = p.id
                     WHERE p.cell_id = b.id AND v.bits = t.bits AND v.tolerance_used <= 1)
               AS within_tolerance
      FROM night_cells n
      JOIN cells a ON a.run_id = n.last_tune_run_id JOIN tunings s ON s.cell_id = a.id
      JOIN cells b ON b.run_id = n.tune_run_id JOIN tunings t ON t.cell_id = b.id
      WHERE n.id = ? AND a.device = b.device)sql",
                                          {night_cell})) {
    Findings findings(database, night_cell, tunes);
    const auto policy = tunes["bits_policy"].get<BitsPolicy>();
    const bool checked =
        policy != BitsPolicy::kIgnore && !tunes["was"].is_null() && !tunes["now"].is_null();
    if (checked && !bits_are_reported && tunes["was"] != tunes["now"]) {
      findings.add_changed_bits(policy == BitsPolicy::kKeep || tunes["within_tolerance"] == 0,
                                tunes);
    }
    for (const Json& change : database.query(R"sql(
        SELECT b.site, a.variant AS was, b.variant AS now
        FROM choices a JOIN choices b USING (site)
        WHERE a.cell_id = ? AND b.cell_id = ? AND a.variant != b.variant
          AND NOT (a.idle AND b.idle) ORDER BY b.site)sql",
                                             {tunes["a"], tunes["b"]})) {
      findings.add(FindingKind::kChangedChoice, false,
                   fmt::format("{} changed from {} to {}", text_or_empty(change["site"]),
                               text_or_empty(change["was"]), text_or_empty(change["now"])),
                   change);
    }
  }
}

// A tune verifies its baseline first, and fails at once if that is wrong.
void from_wrong_baseline(Database& database, int64_t night_cell) {
  for (const Json& row : database.query(R"sql(
      SELECT 'last-night' AS against, r.error, c.git_commit AS to_commit,
             (SELECT git_commit FROM cells WHERE run_id = n.last_tune_run_id) AS from_commit
      FROM night_cells n JOIN runs r ON r.id = n.tune_run_id JOIN cells c ON c.run_id = r.id
      JOIN verifications v ON v.id = (
        SELECT max(id) FROM verifications
        WHERE plan_id = (SELECT min(id) FROM plans WHERE cell_id = c.id))
      WHERE n.id = ? AND r.state = 'failed'
        AND (NOT v.finite OR v.tolerance_used > 1 OR NOT v.stable))sql",
                                        {night_cell})) {
    Findings(database, night_cell, row).add(FindingKind::kWrong, true, row["error"]);
  }
}

}  // namespace

void derive_findings(Database& database, int64_t night_cell) {
  database.query("DELETE FROM findings WHERE night_cell_id = ?", {night_cell});
  from_wrong_baseline(database, night_cell);
  const bool bits_are_reported = from_comparisons(database, night_cell);
  from_tunes(database, night_cell, bits_are_reported);
}

}  // namespace abba::results
