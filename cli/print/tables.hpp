#pragma once

// What `abba dispatch check` and `abba dispatch diff` print.

#include "results/dispatch/dispatch_table.hpp"
#include "tuner/jobs/table_check.hpp"

namespace abba::cli {

void print_table_check(const tuner::TableCheck& check, bool as_json);
void print_table_diff(const results::TableDiff& diff, bool as_json);

}  // namespace abba::cli
