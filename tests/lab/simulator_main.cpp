// abba-simulator ENGINE.json [--hide-bits]: the simulated worker as a program, with real crashes
// and hangs. It appends its process id to ENGINE.json.pids, and a byte to ENGINE.json.blocks
// whenever the lab moves on from a finished block.

#include <fstream>

#include "tests/lab/simulated_worker.hpp"

int main(int argc, char** argv) try {
  using namespace abba;
  const bool hide_bits = argc == 3 && std::string_view(argv[2]) == "--hide-bits";
  if (argc != 2 && !hide_bits) {
    throw std::invalid_argument("usage: abba-simulator ENGINE.json [--hide-bits]");
  }
  const std::string path = argv[1];
  simulation::World world(sdk::Json::parse(std::ifstream(path)).get<simulation::Engine>());
  world.real_faults = true;
  world.rounding_hides_bits = hide_bits;
  std::ofstream pids(path + ".pids", std::ios::app), blocks(path + ".blocks", std::ios::app);
  // Each start gets its own noise, as a real process does.
  world.random.seed(world.engine.seed + static_cast<uint64_t>(pids.tellp()) / sizeof "1234567");
  pids.width(sizeof "123456");
  pids << getpid() << std::endl;

  constexpr int kWarmUps = 2, kRunsInABlock = 4;
  int runs = 0;
  world.on_request = [&](std::string_view op) {
    if (runs > kWarmUps && runs % kRunsInABlock == kWarmUps) blocks << '.' << std::flush;
    runs = op == "run" ? runs + 1 : 0;
    if (op == "prepare") std::puts("the engine's own output");
  };
  return sdk::serve(*world.start_worker());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
