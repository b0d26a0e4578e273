#include <CLI/CLI.hpp>

#include "decode/worker/worker.hpp"

int main(int argc, char** argv) try {
  CLI::App app("abba's built-in decoder: a worker that answers JSON lines on its standard input.");
  app.footer(R"(Example: echo '{"id":1,"op":"describe","cell":{}}' | abba-decode --device cpu)");
  std::string device = "auto";
  app.add_option("--device", device, "auto, cpu or cuda:N")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return abba::sdk::serve(*abba::decode::make_worker(device));
} catch (const std::exception& error) {
  std::cerr << "abba-decode: " << error.what() << '\n';
  return 3;
}
