#pragma once

#include <optional>

#include "decode/model/rope.hpp"
#include "decode/model/settings.hpp"

namespace abba::decode {

// One set of RoPE `parameters`. An architecture that turns part of a head gives its usual fraction.
Rope read_rope(const Settings& config, const Settings& parameters,
               std::optional<double> usual_fraction = {});

// The one set of a whole model: `rope_parameters`, or the older `rope_scaling`.
Settings rope_parameters(const Settings& config);

}  // namespace abba::decode
