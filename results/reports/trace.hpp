#pragma once

#include "results/store/database.hpp"

namespace abba::results {

// One step of a profile run in the Chrome trace-event format, which Perfetto opens.
Json trace_of(Database& database, int64_t run);

}  // namespace abba::results
