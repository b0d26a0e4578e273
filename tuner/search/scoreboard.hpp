#pragma once

#include "tuner/measure/plan_checker.hpp"

namespace abba::tuner {

// Where every variant of a tune stands, and why.
class Scoreboard {
 public:
  struct Entry {
    results::Trial trial;
    bool allowed = true;  // The checker has no objection.
    // The latest look, which may be too short to replace the trial's interval.
    Summary latest;
    std::string latest_against;
    bool dropped = false;  // By a brief search, after one look.

    bool faulty() const;
  };
  using Entries = std::map<std::string, Entry>;

  explicit Scoreboard(results::CellLog& log) : log_(log) {}

  Entries& site(const std::string& name) { return sites_[name]; }

  void skip(const std::string& site, const std::string& variant) { skipped_[site].insert(variant); }
  // Whether the search leaves it out. It never leaves out a variant that has been in its plan.
  bool is_skipped(const std::string& site, const std::string& variant) const;
  // How many of a site's variants it does not leave out.
  int64_t count_searched(const sdk::Site& site) const;

  // Makes `variant` the site's chosen one, with the record that it has.
  void mark_chosen(const std::string& site, const std::string& variant, const std::string& reason);
  // Writes a site's trials to the database.
  void save(const std::string& site);

 private:
  results::CellLog& log_;
  std::map<std::string, Entries> sites_;
  std::map<std::string, std::set<std::string>> skipped_;
};

// The trial of a comparison's arm B, before anything is chosen.
results::Trial trial_from(const Comparison& comparison, const std::string& against);

}  // namespace abba::tuner
