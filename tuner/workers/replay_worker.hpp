#pragma once

#include "results/exchange/recording.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// A worker of one site, "kernel", whose variants are the recorded configurations. Each run returns
// the variant's next sample. The default is the first configuration that ran. `label` stands in
// for a kernel that the recording does not name.
WorkerSource replay_source(results::Recording recording, const std::string& label);

}  // namespace abba::tuner
