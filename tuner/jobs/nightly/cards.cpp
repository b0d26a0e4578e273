#include "tuner/jobs/nightly/cards.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "tuner/jobs/nightly/program.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {
namespace {

// The card of `installed` that a worker reports, if it starts with any of the night's cells.
std::optional<Processor> reported_card(const Host& night_host, const NightFile& file,
                                       const Engine& tonight, const Processor& processor,
                                       const std::vector<Processor>& installed) {
  Host host;  // Its turn on the GPU must end before the cells begin.
  host.say = night_host.say;
  for (sdk::Cell cell : file.cells) {
    cell.model = path_or_name(file.folder, cell.model);
    WorkerSource source =
        Placement(processor, file.rules, file.name).source_of(host, tonight, cell).first;
    source.review = nullptr;
    try {
      sdk::Environment environment =
          RestartableWorker(host, source, cell).description().environment;
      const auto likeness = [&](const Processor& card) {
        if (card.visible == environment["device_id"]) return std::string::npos;
        // By length, since an "RTX 4090 D" also holds the name of an "RTX 4090".
        return environment["device"].find(card.kind) == std::string::npos ? 0 : card.kind.size();
      };
      const Processor& card = *std::ranges::max_element(installed, {}, likeness);
      return likeness(card) > 0 ? std::optional(card) : std::nullopt;
    } catch (const Fault&) {
      // This cell may be too large for the card.
    }
  }
  return std::nullopt;
}

}  // namespace

void leave_out_old_cards(const Host& host, std::vector<Processor>& processors) {
  constexpr int kOldestMajor = 8;
  for (const std::string& line :
       output_of({"nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"})) {
    std::string kind;
    int major = 0;
    if (!RE2::FullMatch(line, R"((.*), (\d+)\.\d)", &kind, &major) || major >= kOldestMajor)
      continue;
    if (std::erase_if(processors, [&](const Processor& card) { return card.kind == kind; }) > 0) {
      host.say(fmt::format("leaving out the {}, which is older than sm_80", kind));
    }
  }
  if (processors.empty()) throw std::runtime_error("there is no GPU of sm_80 or later");
}

void identify_cards(const Host& host, results::NightLog& night, const NightFile& file,
                    const Engine& tonight, std::vector<Processor>& processors) {
  const auto is_unknown = [](const Processor& card) {
    return card.kind == results::kAnyGpu && !card.visible.starts_with("MIG-");
  };
  if (!tonight.is_worker() || std::ranges::none_of(processors, is_unknown)) return;
  const std::vector<Processor> installed = installed_gpus();
  std::set<std::string> kinds;
  for (Processor& processor : processors) {
    if (is_unknown(processor)) {
      const auto card = reported_card(host, file, tonight, processor, installed);
      if (card) processor.kind = card->kind;
    }
    kinds.insert(processor.kind);
  }
  night.give_cells_to({kinds.begin(), kinds.end()});
}

}  // namespace abba::tuner
