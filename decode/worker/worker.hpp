#pragma once

// The built-in decoder behind the worker protocol.

#include <memory>
#include <string>
#include <vector>

#include "sdk/worker.hpp"

namespace abba::decode {

// `device` is opened, and the files of `kernels` are read, by the first request, so that the lab
// hears of a bad one in a reply.
std::unique_ptr<sdk::Worker> make_worker(std::string device, std::vector<std::string> kernels = {});

}  // namespace abba::decode
