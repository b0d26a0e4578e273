#pragma once

// Reads a run of `abba compare` back (docs/comparing.md).

#include "results/store/database.hpp"
#include "results/store/records.hpp"

namespace abba::results {

// Adds the cells to the report of their run, whose top level becomes the worst of them.
void add_compare(Database& database, Json& report);

// Why the run did not pass, if it did not.
std::optional<Objection> worst_objection(Database& database, int64_t run);

// As in "bonsai-27b: decode, batch 1, context 512, greedy".
std::string cell_in_words(const Json& cell);

}  // namespace abba::results
