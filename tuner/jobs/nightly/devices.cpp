#include "tuner/jobs/nightly/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "results/store/night_log.hpp"
#include "tuner/jobs/nightly/program.hpp"

namespace abba::tuner {
namespace {

// The card with this number in CUDA_VISIBLE_DEVICES. The orders differ only if the cards do.
Processor numbered(const std::vector<Processor>& gpus, size_t number, Numbering numbering) {
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  if (std::ranges::count(gpus, gpus[0].kind, &Processor::kind) == std::ssize(gpus) ||
      (order != nullptr && std::string_view(order) == "PCI_BUS_ID")) {
    return {std::to_string(number), gpus[number].kind};
  }
  if (numbering == Numbering::kBus) return gpus[number];
  return {std::to_string(number), results::kAnyGpu};
}

// As in CUDA, the list ends at the first entry that names no device.
std::vector<Processor> visible_among(const std::vector<Processor>& gpus, const std::string& list,
                                     Numbering numbering) {
  std::vector<Processor> visible;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
    Processor card{entry, entry.starts_with("MIG-") ? results::kAnyGpu : ""};
    for (size_t i = 0; i < gpus.size(); ++i) {
      if (entry.starts_with("GPU-") && gpus[i].visible.starts_with(entry)) card.kind = gpus[i].kind;
      if (entry == std::to_string(i)) card = numbered(gpus, i, numbering);
    }
    if (card.kind.empty()) break;
    visible.push_back(card);
  }
  if (visible.empty()) throw ProgramFailed(fmt::format("CUDA_VISIBLE_DEVICES is '{}'", list));
  return visible;
}

}  // namespace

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

std::vector<Processor> find_processors(const DeviceChoice& choice, Numbering numbering) {
  if (choice.cpu) return {Processor()};
  std::vector<Processor> gpus;
  try {
    gpus = installed_gpus();
    if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
      gpus = visible_among(gpus, list, numbering);
    }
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
