#include <CLI/CLI.hpp>

#include "decode/user/prelude.hpp"
#include "decode/worker/worker.hpp"

int main(int argc, char** argv) try {
  CLI::App app("abba's built-in decoder: a worker that answers JSON lines on its standard input.");
  app.footer(R"(Example: echo '{"id":1,"op":"describe","cell":{}}' | abba-decode --device cpu)");
  std::string device = "auto";
  app.add_option("--device", device, "auto, cpu or cuda:N")->capture_default_str();
  std::vector<std::string> kernels;
  app.add_option("--kernel", kernels, "A kernel of your own, as more variants; repeatable")
      ->allow_extra_args(false);
  std::string new_file, model, site;
  auto* is_new = app.add_option("--new-kernel", new_file, "Print a kernel for this file, and exit");
  app.add_option("--model", model, "For --new-kernel")->needs(is_new);
  app.add_option("--site", site, "For --new-kernel")->needs(is_new);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (new_file.empty()) return abba::sdk::serve(*abba::decode::make_worker(device, kernels));
  std::cout << abba::decode::new_kernel(new_file, device, model, site);
  return 0;
} catch (const std::invalid_argument& error) {
  std::cerr << error.what() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << "abba-decode: " << error.what() << '\n';
  return 3;
}
