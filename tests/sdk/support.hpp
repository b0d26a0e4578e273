#pragma once

#include "base/run_child.hpp"
#include "tests/lab/support.hpp"

namespace abba::simulation {

// Its scratch folder has the repository's sdk/, examples/ and tests/.
class SdkTest : public CommandTest {
 protected:
  SdkTest() {
    for (const char* name : {"sdk", "examples", "tests"}) {
      std::filesystem::create_directory_symlink(std::filesystem::path(ABBA_SOURCE) / name,
                                                folder_ / name);
    }
  }

  static std::string python(const std::string& arguments) {
    return "'PYTHONPATH=sdk python3 -B " + arguments + "'";
  }

  Outcome shell(const std::string& command) {
    const base::RunResult result =
        base::run_child({"/bin/sh", "-c", command}, {.surroundings = {folder_}, .timeout = 500});
    return {result.exit_status, result.output, result.errors};
  }
};

}  // namespace abba::simulation
