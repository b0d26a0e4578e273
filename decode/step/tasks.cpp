#include "decode/step/tasks.hpp"

#include "kernels/chain/chain.hpp"

namespace abba::decode {
namespace {

#ifdef ABBA_HAS_CUDA

template <class Arguments>
const Arguments* chained(std::span<const Launch> launches, size_t index) {
  if (index >= launches.size() || !launches[index].variant->chained) return nullptr;
  return std::get_if<Arguments>(&launches[index].call);
}

// Adds the longest chain at the front of `launches`, and returns how many of them it took.
size_t add_chain(std::vector<Task>& tasks, std::span<const Launch> launches,
                 const Capabilities& device, uint64_t* arrivals) {
  std::vector<Link> links;
  size_t taken = 0;
  while (true) {
    const auto* norm = chained<Norm>(launches, taken);
    const size_t index = taken + (norm != nullptr ? 1 : 0);
    const auto* gemv = chained<Gemv>(launches, index);
    if (gemv == nullptr) break;
    links.push_back({norm != nullptr ? std::optional(*norm) : std::nullopt, *gemv});
    if (!cuda::can_chain(links, device)) {
      links.pop_back();
      break;
    }
    taken = index + 1;
  }
  if (taken == 0) return 0;
  std::string sites = launches.front().site;
  for (const Launch& launch : launches.subspan(1, taken - 1)) sites.append("+").append(launch.site);
  tasks.push_back({sites, [=](Queue queue) { cuda::run_chain(links, arrivals, queue); }});
  return taken;
}

#else

size_t add_chain(std::vector<Task>&, std::span<const Launch>, const Capabilities&, uint64_t*) {
  return 0;
}

#endif

}  // namespace

std::vector<Task> tasks_of(std::span<const Launch> launches, const Capabilities& device,
                           const State& state) {
  std::vector<Task> tasks;
  while (!launches.empty()) {
    size_t taken = add_chain(tasks, launches, device, state.activations.chain_arrivals.data());
    if (taken == 0) {
      const Launch& launch = launches.front();
      tasks.push_back(
          {launch.site, [launch](Queue queue) { launch.variant->run(launch.call, queue); }});
      taken = 1;
    }
    launches = launches.subspan(taken);
  }
  return tasks;
}

}  // namespace abba::decode
