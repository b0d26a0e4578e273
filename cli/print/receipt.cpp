#include "cli/print/receipt.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/print/comparison.hpp"

namespace abba::cli {
namespace {

using results::ComparedCellRow;
using results::CompareReport;

// Leaves out the columns that are unknown throughout.
std::string table_of(const std::vector<Row>& rows) {
  std::vector<std::string> lines(rows.size() + 1, "|");
  for (size_t column = 0; column < rows.front().size(); ++column) {
    const auto known = [&](const Row& row) { return row[column] != "-"; };
    if (std::none_of(rows.begin() + 1, rows.end(), known)) continue;
    lines[1] += " --- |";
    for (size_t i = 0; i < rows.size(); ++i) {
      lines[i == 0 ? 0 : i + 1] += fmt::format(" {} |", in_markdown(rows[i][column]));
    }
  }
  std::string table;
  for (const std::string& line : lines) table += line + '\n';
  return table;
}

std::string list_of(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += fmt::format("- {}\n", in_markdown(item));
  return list;
}

std::string section(std::string_view title, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n### {}\n\n{}", title, body);
}

std::string environment_of(const ComparedCellRow& compared) {
  const sdk::Environment &a = compared.environment_a, &b = compared.environment_b;
  std::vector<Row> rows{{"", "A", "B"}, {"side", text(compared.a), text(compared.b)}};
  sdk::Environment both = a;
  both.insert(b.begin(), b.end());
  for (const auto& [key, value] : both) {
    rows.push_back({key, text(value_in(a, key)), text(value_in(b, key))});
  }
  return table_of(rows);
}

std::string exactness_of(const CompareReport& report) {
  const auto answer = [](std::optional<bool> same) {
    return same ? yes_or_no(same) : "not checked";
  };
  std::vector<Row> rows{{"cell", "same logits", "same tokens"}};
  for (const ComparedCellRow& compared : report.cells) {
    rows.push_back({results::cell_in_words(compared.cell), answer(compared.bit_exact),
                    answer(compared.same_tokens)});
  }
  return table_of(rows);
}

std::string sites_of(const CompareReport& report) {
  std::string tables;
  for (const ComparedCellRow& compared : report.cells) {
    if (compared.sites.empty()) continue;
    tables += fmt::format("{}At {}:\n\n{}", tables.empty() ? "" : "\n",
                          in_markdown(results::cell_in_words(compared.cell)),
                          table_of(site_rows(compared)));
  }
  return tables;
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
  lines.emplace_back("any other cell or device, and the variants that neither side's plan uses");
  return lines;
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
  const auto& report = std::get<CompareReport>(run.details);
  const ComparedCellRow& first = report.cells.at(0);
  const std::string outcome = report.message.empty()
                                  ? "**Passed.**"
                                  : "**Not passed:** " + in_markdown(report.message) + '.';
  return fmt::format("## abba compare: {} against {}\n\n{}\n", in_markdown(text(first.b)),
                     in_markdown(text(first.a)), outcome) +
         section("Speed",
                 table_of(speed_rows(report)) +
                     fmt::format("\nA speedup above 1 means that B is faster. Intervals are 99%, "
                                 "and the threshold is {}. {} of {} A/B/B/A blocks were spoiled.\n",
                                 percent(first.threshold, 2), run.sampling.spoiled_blocks,
                                 run.sampling.blocks)) +
         section("Exactness", exactness_of(report) +
                                  fmt::format("\nThe policy was `--bits {}`.\n", text(bits))) +
         section("Sites that changed", sites_of(report)) +
         section("Notes", list_of(notes_in(report, /*not_run=*/false))) +
         section("Not run", list_of(not_run_in(report))) +
         section("Environment",
                 environment_of(first) + fmt::format("\nRun {} of abba {}, started {}.\n", run.run,
                                                     run.abba_version, run.started));
}

std::string receipt_of_failure(const std::string& why, const std::vector<std::string>& log) {
  std::string indented;  // Unlike a fence, no line of the log can end this.
  for (const std::string& line : log) indented += "    " + printable(line) + '\n';
  return fmt::format("## abba compare\n\n**Not measured:** {}.\n", in_markdown(why)) +
         section("The end of the log", indented) +
         section("Not run", "- the comparison of speed, and the check of the bits\n");
}

}  // namespace abba::cli
