#pragma once

#include <filesystem>

#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// Serves `profile` for any worker or command, with the kernels of one whole run. At the first such
// request it starts the worker anew under the injection library, which no timed run ever has.
WorkerSource with_injection(WorkerSource source, const std::filesystem::path& library,
                            const std::function<void(const std::string&)>& say);

// Replaces each kernel's NVTX path by the innermost range of it that names a site. If no range
// does, every kernel serves every site.
void assign_sites(std::vector<sdk::KernelProfile>& kernels, const std::vector<sdk::Site>& sites);

}  // namespace abba::tuner
