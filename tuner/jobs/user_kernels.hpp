#pragma once

// Jobs for those who write kernels (docs/your-kernel.md).

#include "tuner/jobs/single_jobs.hpp"

namespace abba::tuner {

// Verifies each variant of the users' kernels at each of its sites, and records it. One that does
// not compile or launch is passed over, unless its whole kernel is.
VerifyOutcome verify_kernels(Host& host, results::Database& database, const WorkerSource& source,
                             const sdk::Cell& cell, const sdk::Json& settings);

struct SiteList {
  sdk::Description description;
  std::map<std::string, double> shares;  // Of a step of the default plan. An idle site has none.
};

SiteList list_sites(Host& host, const WorkerSource& source, const sdk::Cell& cell);

}  // namespace abba::tuner
