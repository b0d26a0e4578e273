#pragma once

#include "results/store/database.hpp"

namespace abba::results {

// Adds a night's own fields (docs/nightly.md) to the report of its run.
void add_night(Database& database, Json& report);

}  // namespace abba::results
