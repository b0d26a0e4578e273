#pragma once

#include <filesystem>

#include "cli/options/command.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::cli {

// Where the library is, if this abba was built with CUDA.
std::filesystem::path injection_library();

Options kernel_profile_option();  // --profile-kernels
// Under that option, a worker whose profiles come from the library; else the same one.
tuner::WorkerSource with_kernel_profile(const Arguments& arguments, tuner::WorkerSource worker);

}  // namespace abba::cli
