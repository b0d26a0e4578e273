#include <fmt/format.h>

#include "base/run_child.hpp"
#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "tuner/jobs/user_kernels.hpp"

namespace abba::cli {
namespace {

ExitStatus run_kernel_new(const Arguments& arguments) {
  const std::string output = arguments.text("output");
  if (output.empty() || arguments.text("site").empty()) {
    throw std::invalid_argument(
        "--site and --output are needed; `abba kernel list` shows the sites");
  }
  if (std::filesystem::is_regular_file(output)) {
    throw std::invalid_argument(output + " exists already; remove it, or choose another name");
  }
  std::vector<std::string> command{sibling_program("abba-decode"), "--new-kernel=" + output};
  if (const std::string model = model_of(arguments); !model.empty())
    command.push_back("--model=" + model);
  for (const char* key : {"device", "site"}) {
    if (arguments.given.contains(key))
      command.push_back(fmt::format("--{}={}", key, arguments.text(key)));
  }
  const base::RunResult written = base::run_child(command);
  if (!written.succeeded()) throw std::invalid_argument(base::join_lines(written.errors, "; "));
  write_whole(output, written.output);
  progress(fmt::format("wrote {0}; check it with `abba verify --kernel {0}`", output));
  return kFine;
}

ExitStatus run_kernel_list(const Arguments& arguments) {
  tuner::Host host = terminal_host();
  const auto [description, shares] =
      tuner::list_sites(host, worker_of(arguments), cell_of(arguments));
  Json sites = Json::array();
  std::vector<Row> rows{{"site", "operation", "shape", "types", "default", "of a step"}};
  for (const sdk::Site& site : description.sites) {
    if (site.shape.empty()) continue;  // It shapes the step, and has no kernel of its own.
    const auto share =
        shares.contains(site.name) ? std::optional(shares.at(site.name)) : std::nullopt;
    sites.push_back({{"site", site.name},
                     {"operation", site.operation},
                     {"shape", site.shape},
                     {"types", site.types},
                     {"default", site.default_variant},
                     {"share", results::or_null(share)}});
    rows.push_back({site.name, site.operation, site.shape, site.types, site.default_variant,
                    share ? percent(share, 1) : "fused"});
  }
  const std::string& device = description.environment.at("device");
  if (arguments.flag("json")) {
    print_json({{"model", description.workload},
                {"seeded", description.seeded},
                {"device", device},
                {"sites", sites}});
    return kFine;
  }
  print_line(fmt::format("{}{} on {}", description.workload,
                         description.seeded ? " (seeded random weights)" : "", device));
  print_table(rows);
  return kFine;
}

}  // namespace

Command kernel_command() {
  const Command create{
      "new", "Write a small, correct kernel for a site, to start from",
      "abba kernel new --model bonsai-27b --site ffn_norm --output my_norm.cu",
      Options{{"--model", Type::kText, "NAME_OR_PATH",
               "By default bonsai-27b, or for the CPU bonsai-mini"},
              {"--site", Type::kText, "SITE", "Whose operation it is for"},
              {"--output", Type::kText, "FILE", "A new .cu file, or for the CPU a .cpp file"}} +
          weights_option() + device_options(),
      run_kernel_new};
  const Command list{"list", "Show a model's sites, their shapes and their shares of a step",
                     "abba kernel list --model bonsai-27b --batch 8",
                     cell_options() + worker_options() +
                         Options{{"--json", Type::kFlag, "", "Print one JSON object"}},
                     run_kernel_list};
  return {.name = "kernel",
          .summary = "Start a kernel of your own, for --kernel",
          .example = create.example,
          .run = [](const Arguments&) -> ExitStatus {
            throw std::invalid_argument("`abba kernel` takes new or list; see --help");
          },
          .subcommands = {create, list}};
}

}  // namespace abba::cli
