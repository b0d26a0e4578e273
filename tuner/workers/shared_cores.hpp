#pragma once

#include "sdk/worker.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

// Threads that wait for one another by spinning lose a whole time slice whenever one lacks a core.
// This warns if a CPU worker's threads would. It looks only once in a process, and takes 65 ms.
void warn_of_shared_cores(const Host& host, const sdk::Environment& environment);

}  // namespace abba::tuner
