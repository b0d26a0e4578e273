#pragma once

#include "sdk/worker.hpp"

namespace abba::tuner {

// What `abba doctor` says about one thing. Only a failure stands in the way of tuning.
struct Finding {
  enum class Result { kOk, kAbsent, kWarning, kFailed };

  std::string name;
  Result result = Result::kOk;
  std::string detail;
};
using Findings = std::vector<Finding>;

NLOHMANN_JSON_SERIALIZE_ENUM(Finding::Result, {{Finding::Result::kOk, "ok"},
                                               {Finding::Result::kAbsent, "absent"},
                                               {Finding::Result::kWarning, "warning"},
                                               {Finding::Result::kFailed, "failed"}})

}  // namespace abba::tuner
