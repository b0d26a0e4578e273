#include "tuner/jobs/nightly/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "results/store/night_log.hpp"
#include "tuner/jobs/nightly/program.hpp"

namespace abba::tuner {
namespace {

std::vector<Processor> installed_gpus() {
  std::vector<Processor> gpus;
  for (const std::string& line :
       output_of({"nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader"})) {
    const size_t comma = line.find(", ");
    if (line.starts_with("GPU-") && comma != std::string::npos) {
      gpus.push_back({line.substr(0, comma), line.substr(comma + 2)});
    }
  }
  if (gpus.empty()) throw ProgramFailed("nvidia-smi lists none");
  return gpus;
}

// As in CUDA, the list ends at the first entry that names no device. Entries are handed on as they
// are, since CUDA may number the devices otherwise than nvidia-smi.
std::vector<Processor> visible_among(const std::vector<Processor>& gpus, const std::string& list) {
  std::vector<Processor> visible;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
    std::string kind = entry.starts_with("MIG-") ? results::kAnyGpu : "";
    for (size_t i = 0; i < gpus.size(); ++i) {
      const bool by_uuid = entry.starts_with("GPU-") && gpus[i].visible.starts_with(entry);
      if (by_uuid || entry == std::to_string(i)) kind = gpus[i].kind;
    }
    if (kind.empty()) break;
    visible.push_back({entry, kind});
  }
  if (visible.empty()) throw ProgramFailed(fmt::format("CUDA_VISIBLE_DEVICES is '{}'", list));
  return visible;
}

}  // namespace

bool Processor::suits(const std::string& gpu) const {
  return gpu == kind || (is_gpu() && gpu == results::kAnyGpu);
}

void Processor::require_use(const sdk::Environment& environment) const {
  if (!is_gpu() || environment.contains("device_id")) return;
  const auto device = environment.find("device");
  const std::string name = device == environment.end() ? "" : device->second;
  if (kind != results::kAnyGpu && name.find(kind) != std::string::npos) return;
  throw std::runtime_error(
      fmt::format("the worker runs on '{}', not on the GPU ({}); if it does use the GPU, its "
                  "environment must have a device_id, or the GPU's name as its device",
                  name, kind));
}

Processor first_that_suits(const std::vector<Processor>& processors, const std::string& gpu) {
  const auto found =
      std::ranges::find_if(processors, [&](const Processor& one) { return one.suits(gpu); });
  return found == processors.end() ? Processor() : *found;
}

std::vector<Processor> find_processors(const DeviceChoice& choice) {
  if (choice.cpu) return {Processor()};
  std::vector<Processor> gpus;
  try {
    gpus = installed_gpus();
    if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) gpus = visible_among(gpus, list);
  } catch (const ProgramFailed& failure) {
    throw std::runtime_error(fmt::format(
        R"(there is no GPU ({}); only "devices": "cpu" runs a night on the CPU)", failure.what()));
  }
  if (choice.gpus.empty()) return gpus;
  std::vector<Processor> chosen;
  for (const size_t index : choice.gpus) {
    if (index >= gpus.size()) {
      throw std::runtime_error(
          fmt::format("there is no GPU cuda:{}; the last is cuda:{}", index, gpus.size() - 1));
    }
    chosen.push_back(gpus[index]);
  }
  return chosen;
}

}  // namespace abba::tuner
