#include "cli/print/receipt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "cli/print/bisection.hpp"
#include "cli/print/comparison.hpp"
#include "variants/table/kernel_names.hpp"

namespace abba::cli {
namespace {

using results::ComparedCellRow;
using results::CompareReport;

constexpr size_t kMostRowsOnceCut = 256;

// Writes tables and lists of `rows` entries at most, and texts in proportion.
struct Room {
  size_t rows = 0;

  std::string words(std::string_view text) const {
    constexpr size_t kLettersForARow = 50;
    const std::string kept = fmt::format("{:.{}}", text, kLettersForARow * (rows + 1));
    return in_markdown(kept) + (kept.size() < text.size() ? "..." : "");
  }

  std::string left_out_of(size_t count) const {
    return count <= rows ? "" : fmt::format("\n{} more are left out here.\n", count - rows);
  }

  // Leaves out the columns that are unknown throughout.
  std::string table(const std::vector<Row>& all) const {
    const std::span shown(all.data(), std::min(all.size(), rows + 1));
    std::vector<std::string> lines(shown.size() + 1, "|");
    for (size_t column = 0; column < shown.front().size(); ++column) {
      const auto known = [&](const Row& row) { return row[column] != kUnknown; };
      if (std::none_of(shown.begin() + 1, shown.end(), known)) continue;
      lines[1] += " --- |";
      for (size_t i = 0; i < shown.size(); ++i) {
        lines[i == 0 ? 0 : i + 1] += fmt::format(" {} |", words(shown[i][column]));
      }
    }
    std::string result;
    for (const std::string& line : lines) result += line + '\n';
    return result + left_out_of(all.size() - 1);
  }

  std::string list(const std::vector<std::string>& items) const {
    std::string result;
    for (size_t i = 0; i < std::min(items.size(), rows); ++i) {
      result += fmt::format("- {}\n", words(items[i]));
    }
    return result + left_out_of(items.size());
  }
};

std::string section(std::string_view title, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n### {}\n\n{}", title, body);
}

std::string environment_of(const ComparedCellRow& compared, Room room) {
  const sdk::Environment &a = compared.environment_a, &b = compared.environment_b;
  std::vector<Row> rows{{"", "A", "B"}, {"side", text(compared.a), text(compared.b)}};
  sdk::Environment both = a;
  both.insert(b.begin(), b.end());
  for (const auto& [key, value] : both) {
    if (key.starts_with(table::kSourceKey) || key.starts_with(table::kBuildKey)) continue;
    rows.push_back({key, text(value_in(a, key)), text(value_in(b, key))});
  }
  return room.table(rows);
}

std::string exactness_of(const CompareReport& report, Room room) {
  const auto answer = [](std::optional<bool> same) {
    return same ? yes_or_no(same) : "not checked";
  };
  const bool of_commands = !report.cells.at(0).command_takes.empty();
  std::vector<Row> rows{{"cell", of_commands ? "same bits" : "same logits", "same tokens"}};
  for (const ComparedCellRow& compared : report.cells) {
    rows.push_back({results::cell_in_words(compared.cell), answer(compared.bit_exact),
                    of_commands ? kUnknown : answer(compared.same_tokens)});
  }
  return room.table(rows);
}

std::string sites_of(const CompareReport& report, Room room) {
  std::string tables;
  size_t rows = 0, cells_left_out = 0;
  for (const ComparedCellRow& compared : report.cells) {
    if (compared.sites.empty()) continue;
    if (rows >= room.rows) {
      ++cells_left_out;
      continue;
    }
    rows += compared.sites.size();
    tables += fmt::format("{}At {}:\n\n{}", tables.empty() ? "" : "\n",
                          room.words(results::cell_in_words(compared.cell)),
                          room.table(site_rows(compared)));
  }
  return cells_left_out == 0
             ? tables
             : fmt::format("{}\nSites changed at {} more cells.\n", tables, cells_left_out);
}

std::vector<std::string> not_run_in(const CompareReport& report) {
  bool unchecked = false, seeded = false;
  for (const ComparedCellRow& compared : report.cells) {
    unchecked = unchecked || !compared.bit_exact.has_value();
    seeded = seeded || compared.seeded == true;
  }
  std::vector<std::string> lines = notes_in(report, /*not_run=*/true);
  if (unchecked) lines.emplace_back("a check of the bits, where it says so above");
  if (seeded) lines.emplace_back("trained weights: these were seeded random ones");
  lines.emplace_back(
      report.cells.at(0).plan_a.empty()
          ? "any other cell or device"
          : "any other cell or device, and the variants that neither side's plan uses");
  return lines;
}

std::string origin_of(const results::RunReport& run) {
  return fmt::format("\nRun {} of abba {}, started {}.\n", run.run, run.abba_version, run.started);
}

// Cells that fail the gate come first, then those that hold it up, each the slowest first.
std::pair<int, double> rank_of(const ComparedCellRow& compared) {
  const int rank = !compared.fault ? 2 : compared.fault == results::Status::kInconclusive ? 1 : 0;
  return {rank, compared.speedup ? compared.speedup->estimate : 1};
}

std::string comparison_receipt(const results::RunReport& run, const CompareReport& report,
                               results::BitsPolicy bits, Room room) {
  const ComparedCellRow& first = report.cells.at(0);
  const std::string outcome = report.message.empty()
                                  ? "**Passed.**"
                                  : "**Not passed:** " + room.words(report.message) + '.';
  const auto [a, b] = side_labels(first);
  return fmt::format("## abba compare: {} against {}\n\n{}\n", room.words(text(b)),
                     room.words(text(a)), outcome) +
         section("Speed",
                 room.table(speed_rows(report)) +
                     fmt::format("\nA speedup above 1 means that B is faster. Intervals are 99%, "
                                 "and the threshold is {}. {} of {} A/B/B/A blocks were spoiled.\n",
                                 percent(first.threshold, 2), run.sampling.spoiled_blocks,
                                 run.sampling.blocks)) +
         section("Exactness", exactness_of(report, room) +
                                  fmt::format("\nThe policy was `--bits {}`.\n", text(bits))) +
         section("Sites that changed", sites_of(report, room)) +
         section("Notes", room.list(notes_in(report, /*not_run=*/false))) +
         section("Not run", room.list(not_run_in(report))) +
         section("Environment", environment_of(first, room) + origin_of(run));
}

std::string bisection_receipt(const results::RunReport& run, const results::BisectionReport& report,
                              Room room) {
  std::vector<std::string> skipped;
  for (const results::BisectionStep& step : report.steps) {
    if (!step.error.empty()) skipped.push_back(step.error);
  }
  return fmt::format("## abba bisect: {:.12}..{:.12}, {} commits\n\n**Outcome:** {}.\n",
                     report.good, report.bad, report.commits, room.words(report.message)) +
         section("Steps", room.table(step_rows(report)) +
                              "\nA speedup below 1 means that the commit is slower. Intervals are "
                              "99%, and a check has fresh samples.\n") +
         section("Skipped", room.list(skipped)) + origin_of(run);
}

}  // namespace

std::string in_markdown(std::string_view text) {
  const std::string plain = printable(text);
  const auto in_word = [&](size_t i) {
    return i < plain.size() && std::isalnum(static_cast<unsigned char>(plain[i])) != 0;
  };
  std::string escaped;
  for (size_t i = 0; i < plain.size(); ++i) {
    const char letter = plain[i];
    // Intervals and site names stay readable: only these uses of their signs are markup.
    const bool links = i > 0 && plain[i - 1] == ']' && (letter == '(' || letter == ':');
    const bool stresses = letter == '_' && !(in_word(i - 1) && in_word(i + 1));
    const bool quotes = letter == '>' && (i == 0 || plain[i - 1] != '-');
    if (links || stresses || quotes ||
        std::string_view("\\`*<|~&#$").find(letter) != std::string_view::npos) {
      escaped += '\\';
    }
    escaped += letter;
    if (letter == '@') escaped += "<!-- -->";  // An escape would not stop it from calling a user.
  }
  return escaped;
}

std::string receipt_of(const results::RunReport& run, results::BitsPolicy bits) {
  const auto* bisection = std::get_if<results::BisectionReport>(&run.details);
  CompareReport compared = bisection ? CompareReport() : std::get<CompareReport>(run.details);
  const auto within = [&](Room room) {
    return bisection ? bisection_receipt(run, *bisection, room)
                     : comparison_receipt(run, compared, bits, room);
  };
  Room room{kMostReceiptBytes};
  std::string receipt = within(room);
  if (receipt.size() <= kMostReceiptBytes) return receipt;

  std::ranges::stable_sort(compared.cells, {}, rank_of);
  const std::string notice =
      fmt::format("\nThis was cut to fit in a comment{}. `abba show {}` prints it all.\n",
                  bisection ? "" : ", and has the worst cells first", run.run);
  for (room.rows = kMostRowsOnceCut; room.rows > 0; room.rows /= 2) {
    receipt = within(room) + notice;
    if (receipt.size() <= kMostReceiptBytes) break;
  }
  return receipt;
}

std::string receipt_of_failure(std::string_view command, const std::string& why,
                               const std::vector<std::string>& log) {
  std::string indented;  // Unlike a fence, no line of the log can end this.
  for (const std::string& line : log) indented += fmt::format("    {:.300}\n", printable(line));
  return fmt::format("## abba {}\n\n**Not measured:** {}.\n", command, Room{20}.words(why)) +
         section("The end of the log", indented) +
         section("Not run", "- the comparison of speed, and the check of the bits\n");
}

}  // namespace abba::cli
