#pragma once

// Settles which cards a local night has, where nvidia-smi's list is not enough.

#include "results/store/night_log.hpp"
#include "tuner/jobs/nightly/placement.hpp"

namespace abba::tuner {

// For the built-in worker, which needs sm_80. Throws std::runtime_error if none is left.
void leave_out_old_cards(const Host& host, std::vector<Processor>& processors);

// Asks tonight's worker for the kind of each card that has only a number. A command cannot tell, so
// its cards stay of any kind. Then gives each kind the cells that were for any.
void identify_cards(const Host& host, results::NightLog& night, const NightFile& file,
                    const Engine& tonight, std::vector<Processor>& processors);

}  // namespace abba::tuner
