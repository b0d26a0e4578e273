#include "tuner/jobs/nightly/night_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/config_file.hpp"
#include "tuner/git/build_refs.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;
using base::ConfigValue;
using results::Json;

constexpr int64_t kMostAttempts = 100;

// Pairs each cell with each value of an axis, which `read` checks.
template <class Read>
void multiply(std::vector<Json>& cells, const ConfigValue& axis, const Read& read) {
  if (!axis) return;
  const std::vector<ConfigValue> values = axis.items();
  if (values.empty()) axis.refuse("is empty, so there would be no cell");
  if (cells.size() * values.size() > kMostNightCells) {
    axis.refuse(fmt::format("makes more than {} cells", kMostNightCells));
  }
  std::vector<Json> product;
  for (const Json& cell : cells) {
    for (const ConfigValue& value : values) product.emplace_back(cell)[axis.key()] = read(value);
  }
  cells = std::move(product);
}

std::vector<Json> expand(const ConfigValue& matrix) {
  Words keys{"model", "weights", "phase", "batch", "context", "sampling", "temperature", "extra"};
  matrix.allow_keys(keys);
  keys.back() = "sampling_seed";
  std::erase(keys, "weights");  // It is no key of a cell, so a worker may have its own.
  std::vector<Json> cells{Json::object()};
  multiply(cells, matrix["model"], [](const ConfigValue& model) { return model.text(); });
  multiply(cells, matrix["weights"], [&](const ConfigValue& weights) {
    if (!cells.front().contains("model")) weights.refuse(R"(needs a "model")");
    return weights.text();
  });
  for (Json& cell : cells) {
    if (!cell.contains("weights")) continue;
    cell["model"] = cell["model"].get<std::string>() + ":" + cell["weights"].get<std::string>();
    cell.erase("weights");
  }
  multiply(cells, matrix["phase"], [](auto& value) { return value.choice({"decode", "prefill"}); });
  multiply(cells, matrix["batch"], [](auto& value) { return value.count(1); });
  multiply(cells, matrix["context"], [](auto& value) { return value.count(); });
  multiply(cells, matrix["sampling"], [](auto& value) {
    return value.choice({"greedy", "seeded"});
  });
  const bool seeded = std::ranges::any_of(
      cells, [](const Json& cell) { return cell.value("sampling", "") == "seeded"; });
  multiply(cells, matrix["temperature"], [&](const ConfigValue& value) {
    if (!seeded) value.refuse(R"(needs "sampling": "seeded")");
    if (value.number() <= 0) value.refuse("takes a number above 0");
    return value.number();
  });
  for (const ConfigValue& axis : matrix["extra"].members()) {
    if (std::ranges::count(keys, axis.key()) > 0) axis.refuse("is one of abba's own keys");
    multiply(cells, axis, [](auto& value) { return value.json(); });
  }
  return cells;
}

std::vector<sdk::Cell> cells_in(const ConfigValue& matrices, uint64_t seed) {
  std::vector<sdk::Cell> cells;
  std::set<Json> seen;
  for (const ConfigValue& matrix : matrices.items()) {
    for (const Json& json : expand(matrix)) {
      auto cell = json.get<sdk::Cell>();
      if (cell.sampling == "seeded") {
        cell.temperature = cell.temperature.value_or(1);
        cell.sampling_seed = seed;
      } else {
        cell.temperature.reset();
      }
      if (seen.insert(Json(cell)).second) cells.push_back(std::move(cell));
    }
    if (cells.size() > kMostNightCells) {
      matrix.refuse(fmt::format("makes more than {} cells", kMostNightCells));
    }
  }
  if (cells.empty()) matrices.refuse(R"(is missing; write one such as {"batch": [1, 8]})");
  return cells;
}

Origin origin_in(const ConfigValue& object) {
  Origin origin;
  if (object["ref"]) origin.ref = object["ref"].text();
  if (object["worker"]) origin.worker = object["worker"].text();
  if (object["ref"] && object["worker"]) object["worker"].refuse(R"(and "ref" exclude each other)");
  return origin;
}

std::optional<Origin> older_side_in(const ConfigValue& side, const fs::path& folder) {
  if (!side) return std::nullopt;
  if (side.is_text()) return Origin{.ref = side.text()};
  side.allow_keys({"ref", "worker", "plan"});
  Origin origin = origin_in(side);
  if (origin.name().empty()) side.refuse(R"(needs a "ref" or a "worker")");
  if (side["plan"]) origin.plan = path_or_name(folder, side["plan"].text());
  return origin;
}

NightRules rules_in(const ConfigValue& file, const fs::path& folder) {
  NightRules rules;
  if (file["baseline"]) rules.baseline = path_or_name(folder, file["baseline"].text());
  if (file["bits"]) rules.bits = Json(file["bits"].choice({"keep", "tolerate", "ignore"}));
  if (file["threshold"]) rules.threshold = file["threshold"].fraction();
  if (file["timeout"]) rules.timeout = file["timeout"].seconds();
  if (file["setup_timeout"]) rules.setup_timeout = file["setup_timeout"].seconds();
  if (file["seed"]) rules.seed = file["seed"].count();
  if (file["warm_up"]) rules.warm_up = file["warm_up"].count(1);
  if (file["min_replicates"]) rules.min_replicates = file["min_replicates"].count(1);
  for (const ConfigValue& figure : file["figures"].items()) {
    if (std::ranges::count(rules.figures, figure.text()) > 0) figure.refuse("is named twice");
    rules.figures.push_back(figure.text());
  }
  return rules;
}

SlurmOptions slurm_in(const ConfigValue& slurm, const fs::path& folder) {
  SlurmOptions options{folder / "abba-slurm"};
  if (!slurm) return options;
  slurm.allow_keys({"options", "at_once", "attempts", "folder"});
  for (const ConfigValue& option : slurm["options"].items()) {
    // Any other word would be taken for the batch script.
    if (!options.options.emplace_back(option.text()).starts_with('-')) {
      option.refuse(R"(takes an option with its value, such as "--partition=gpu")");
    }
  }
  if (slurm["at_once"]) options.at_once = slurm["at_once"].count(1, kMostNightCells);
  if (slurm["attempts"]) options.attempts = slurm["attempts"].count(1, kMostAttempts);
  if (slurm["folder"]) options.folder = folder / slurm["folder"].text();
  return options;
}

}  // namespace

bool DeviceChoice::add(const std::string& word) {
  constexpr std::string_view kPrefix = "cuda:";
  if (word == "gpus") return !cpu;
  if (word == "cpu") {
    cpu = true;
    return gpus.empty();
  }
  if (cpu || !word.starts_with(kPrefix)) return false;
  size_t index = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data() + kPrefix.size(), end, index);
  gpus.insert(index);
  return error == std::errc() && stop == end;
}

std::string path_or_name(const fs::path& folder, const std::string& name) {
  const std::string found = name == "default" ? name : model_from(folder, name);
  return found == name ? name : fs::path(found).lexically_normal().string();
}

NightFile read_night_file(const fs::path& path) {
  const ConfigValue file = base::read_config_file(path);
  file.allow_keys({"name",      "ref",        "worker",         "repository", "cache",
                   "reference", "last_night", "matrix",         "budget",     "devices",
                   "baseline",  "bits",       "threshold",      "timeout",    "setup_timeout",
                   "seed",      "warm_up",    "min_replicates", "slurm",      "report",
                   "figures",   "bisect",     "kernels"});
  const fs::path folder = fs::canonical(fs::absolute(path).parent_path());
  const auto path_at = [&](const char* key) {
    return file[key] ? (folder / file[key].text()).lexically_normal() : fs::path();
  };
  NightFile night{.name = file["name"] ? file["name"].text() : path.stem().string(),
                  .folder = folder,
                  .tonight = origin_in(file),
                  .last_night = older_side_in(file["last_night"], folder),
                  .reference = older_side_in(file["reference"], folder),
                  .repository = file["repository"] ? path_at("repository") : folder,
                  .cache = path_at("cache"),
                  .report = path_at("report"),
                  .budget = file["budget"].seconds(),
                  .rules = rules_in(file, folder),
                  .slurm = slurm_in(file["slurm"], folder),
                  .as_typed = file.json()};
  // A ref may well have a plain command, which needs no matrix.
  night.cells = !file["matrix"] && file["ref"] ? std::vector<sdk::Cell>(1)
                                               : cells_in(file["matrix"], night.rules.seed);
  night.bisect = file["bisect"] && file["bisect"].flag();
  for (const char* key : {"figures", "bisect"}) {
    if (file[key] && !file["ref"] && file[key].json() != false) file[key].refuse(R"(needs "ref")");
  }
  for (const ConfigValue& kernel : file["kernels"].items()) {
    if (!night.tonight.name().empty()) {
      kernel.refuse(
          "is for the built-in worker; give --kernel to abba-decode in the worker's command");
    }
    night.kernels.push_back((folder / kernel.text()).lexically_normal());
    if (!fs::is_regular_file(night.kernels.back())) kernel.refuse("names no file");
  }
  for (const ConfigValue& device : file["devices"].items()) {
    if (!night.devices.add(device.text())) {
      device.refuse(R"(takes "gpus", "cpu", or a list such as ["cuda:0", "cuda:2"])");
    }
  }
  return night;
}

}  // namespace abba::tuner
