#include "results/store/merge.hpp"

#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

ExitStatus run_merge(const Arguments& arguments) {
  std::vector<results::MergeSource> sources;
  for (const auto& path : arguments.get<std::vector<std::string>>("files")) {
    sources.push_back({path});
  }
  if (sources.empty()) throw std::invalid_argument("name the databases to merge into --db");
  const auto merged = results::merge(arguments.text("db"), sources, base::check_interrupt);

  results::Merged all;
  Json listed = Json::array();
  std::vector<Row> rows{{"database", "runs added", "updated", "unchanged"}};
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto& [added, updated, unchanged] = merged[i];
    all = {all.added + added, all.updated + updated, all.unchanged + unchanged};
    listed.push_back({{"file", sources[i].path},
                      {"added", added},
                      {"updated", updated},
                      {"unchanged", unchanged}});
    rows.push_back({sources[i].path, text(added), text(updated), text(unchanged)});
  }
  if (arguments.flag("json")) {
    print_json({{"added", all.added},
                {"updated", all.updated},
                {"unchanged", all.unchanged},
                {"sources", listed}});
  } else {
    print_table(rows);
  }
  return kFine;
}

}  // namespace

Command merge_command() {
  const Options own = {{"files", Type::kText, "FILE...", "The databases to copy runs from", "", 0,
                        Arity::kRepeated}};
  return {"merge", "Copy the runs of other databases into this one; doing it twice adds nothing",
          "abba merge --db abba.db node1.db node2.db", own + store_options(), run_merge};
}

}  // namespace abba::cli
