#pragma once

// Where a step's time went, from a recorded profile (docs/profiling.md).

#include "results/store/database.hpp"

namespace abba::results {

// Adds the fields of a profile to the report of its run, which already has the bandwidth.
void add_profile(Database& database, const Json& cell, Json& report);

}  // namespace abba::results
