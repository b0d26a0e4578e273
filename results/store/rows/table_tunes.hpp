#pragma once

// The complete tunes that a dispatch table is made from.

#include "results/store/database.hpp"
#include "results/store/records.hpp"

namespace abba::results {

bool is_complete_tune(Database& database, int64_t run);
int64_t count_tuned_cells(Database& database);

// The commit of each tune whose hash has this start, newest first; with none, of the newest tune
// alone. A commit is empty where the worker named none.
std::vector<std::string> tuned_commits(Database& database, const std::string& start);
// Up to `count` commits that have tunes, newest first, after that of the newest tune.
std::vector<std::string> earlier_tuned_commits(Database& database, int64_t count);
// The tune of the same cell before the run with this uid.
std::optional<int64_t> tune_before(Database& database, const std::string& uid);

// What a table says of the tune behind an entry.
struct Evidence {
  int64_t run = 0;
  std::string run_uid, commit;
  std::optional<bool> dirty;
  std::string driver;
  std::optional<bool> seeded;
  std::string baseline;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<bool> bit_exact;
  BitsPolicy bits_policy = BitsPolicy::kKeep;
  bool checked = false;
  Json cell;  // The model as it was typed, and the keys that an entry has no field for.

  ABBA_FIELDS(run, run_uid, commit, dirty, driver, seeded, baseline, speedup, bits, bit_exact,
              bits_policy, checked, cell)
};

struct TableTune : Evidence {
  int64_t cell_id = 0;
  std::string device, model, phase, sampling;
  int64_t batch = 0, context = 0;
  std::string backend, typed_model;
  sdk::Environment environment;
  bool has_pins = false;
  bool resets_sites = false;  // Those outside --site did not keep their stored choices.
  bool has_rivals = false;    // Other tunes' cells differ only in the worker's own keys.

  ABBA_MORE_FIELDS(Evidence, cell_id, device, model, phase, sampling, batch, context, backend,
                   typed_model, environment, has_pins, resets_sites, has_rivals)
};

// The newest of each cell among `runs` or, without any, among those of `commit`. They are sorted by
// device, model, phase, sampling, batch and context.
std::vector<TableTune> newest_table_tunes(Database& database, const std::vector<int64_t>& runs,
                                          const std::string& commit, bool clean_first);

struct ChosenSite {
  std::string site, operation, shape, types;
  std::string default_variant, variant;
  bool pinned = false, idle = false;

  ABBA_FIELDS(site, operation, shape, types, default_variant, variant, pinned, idle)
};

std::vector<ChosenSite> chosen_sites(Database& database, int64_t cell);

struct SoundVariant {
  std::string site, variant, numerics, fingerprint;
  bool wins_class = false;

  ABBA_FIELDS(site, variant, numerics, fingerprint, wins_class)
};

// Without those that faulted, or that broke their class's promise of the same bits.
std::vector<SoundVariant> sound_variants(Database& database, int64_t cell);

}  // namespace abba::results
