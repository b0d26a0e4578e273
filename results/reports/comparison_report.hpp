#pragma once

// A run of `abba compare` as a whole (docs/comparing.md).

#include "results/store/rows/comparisons.hpp"

namespace abba::results {

// What the gate needs to know of a cell that was compared.
struct CellVerdict {
  sdk::Cell cell;
  std::optional<Objection> objection;
  std::optional<Speedup> speedup;
};

// Why a comparison of these cells does not pass, if it does not. The gravest objection counts, and
// among equals that of the slowest cell, or of the undecided one that could be the slowest.
std::optional<Objection> worst_objection(std::span<const CellVerdict> compared,
                                         std::span<const SkippedCell> skipped);

// Beside the lists, its fields are those of the worst cell.
struct CompareReport {
  std::vector<ComparedCellRow> cells;
  std::vector<SkippedCell> not_run;
  std::optional<Status> verdict;
  std::optional<Speedup> speedup;
  std::optional<bool> bit_exact;
  std::optional<Status> fault;
  std::string message;
  std::optional<double> measuring_seconds;  // Of all cells.
  std::optional<Subject> subject;

  ABBA_FIELDS(cells, not_run, verdict, speedup, bit_exact, fault, message, measuring_seconds)
};

CompareReport read_compare_report(Database& database, int64_t run);
Json json_of(const CompareReport& report);

// As in "bonsai-27b: decode, batch 1, context 512, greedy".
std::string cell_in_words(const sdk::Cell& cell);
// The name of the figure, if the cell is one of a plain command.
std::optional<std::string> figure_of(const sdk::Cell& cell);
// The keys beyond the model, phase, batch, context and sampling, with their values in words.
std::map<std::string, std::string> other_keys_of(const sdk::Cell& cell);

}  // namespace abba::results
