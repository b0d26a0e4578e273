#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/dispatch/dispatch_table.hpp"
#include "results/store/records.hpp"
#include "variants/table/json_table.hpp"

namespace abba::results {
namespace {

using table::Entry;

// Entries of two tables are counterparts if they were tuned for the same site in the same cell.
auto identity_of(const Entry& entry) {
  const table::Key& key = entry.key;
  return std::tuple(key.device, key.model, entry.is_fallback, key.phase, key.sampling,
                    entry.tuned_batch, entry.tuned_context, key.site);
}

// Each of these is a field that differs, with the difference in words.
using Differences = std::vector<std::pair<std::string, std::string>>;

Differences differences(const Entry& a, const Entry& b) {
  Differences found;
  const auto compare = [&](const char* field, std::string_view from, std::string_view to,
                           const char* meaning = "") {
    if (from == to) return;
    found.emplace_back(field, fmt::format("{} {} became {}{}", field, from.empty() ? "none" : from,
                                          to.empty() ? "none" : to, meaning));
  };
  const auto text = [](table::Range range) {
    return fmt::format("{}-{}", range.first, range.last);
  };
  compare("variant", a.variant, b.variant);
  compare("numerics", a.numerics, b.numerics, ", so tokens may change");
  if (a.variant == b.variant) {
    compare("fingerprint", a.fingerprint, b.fingerprint, ", so its code changed");
  }
  compare("operation", a.key.operation, b.key.operation);
  compare("shape", a.key.shape, b.key.shape);
  compare("types", a.key.types, b.key.types);
  compare("batch", text(a.batch), text(b.batch));
  compare("context", text(a.context), text(b.context));
  return found;
}

std::string support_of(const Entry& entry, Json row) {
  if (!entry.run) return "";
  Json& evidence = row["evidence"];
  std::string words = fmt::format("run {}", *entry.run);
  if (evidence["commit"].is_string()) {
    words += fmt::format(" at {:.12}", text_or_empty(evidence["commit"]));
  }
  if (entry.speedup) words += fmt::format(", plan speedup {:.4f}", *entry.speedup);
  if (evidence["pinned"] == true) words += ", pinned";
  if (evidence["replaces"].is_string()) {
    words += fmt::format(", in place of {} of another class", text_or_empty(evidence["replaces"]));
  }
  return words;
}

EntryChange change_at(const Entry& entry) {
  const table::Key& key = entry.key;
  EntryChange change{std::string(key.device), std::string(key.model), std::string(key.site),
                     entry.is_fallback};
  if (entry.is_fallback) return change;
  change.phase = key.phase;
  change.sampling = key.sampling;
  change.batch = entry.tuned_batch;
  change.context = entry.tuned_context;
  return change;
}

}  // namespace

TableDiff dispatch_diff(const Json& before, const Json& after) {
  const table::JsonTable old_table(before), new_table(after);
  std::map<decltype(identity_of({})), std::pair<const Entry*, const Entry*>> pairs;
  for (const Entry& entry : old_table.entries()) pairs[identity_of(entry)].first = &entry;
  for (const Entry& entry : new_table.entries()) pairs[identity_of(entry)].second = &entry;

  TableDiff diff;
  for (const auto& [identity, pair] : pairs) {
    const auto [a, b] = pair;
    const bool both = a != nullptr && b != nullptr;
    const Differences found = both ? differences(*a, *b) : Differences();
    if (both && found.empty()) continue;

    const Entry& either = b != nullptr ? *b : *a;
    EntryChange& change = diff.changes.emplace_back(change_at(either));
    std::vector<std::string> words;
    if (!both) {
      change.change = b != nullptr ? EntryChange::Kind::kAdded : EntryChange::Kind::kRemoved;
      words.push_back(fmt::format("{} {}", name_of(change.change), either.variant));
    }
    for (const auto& [field, difference] : found) {
      change.fields.push_back(field);
      words.push_back(difference);
    }
    for (const auto& [side, source, entry, row] :
         {std::tuple("before", &old_table, a, &change.before),
          std::tuple("after", &new_table, b, &change.after)}) {
      if (entry == nullptr) continue;
      *row = source->source_of(*entry);
      const std::string support = support_of(*entry, *row);
      if (!support.empty()) words.push_back(fmt::format("{}: {}", side, support));
    }
    change.why = fmt::to_string(fmt::join(words, "; "));
  }
  diff.unchanged = pairs.size() - diff.changes.size();
  return diff;
}

}  // namespace abba::results
