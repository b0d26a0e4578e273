#include "decode/step/schedule.hpp"

#include <fmt/ranges.h>

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

std::span<const Operation> members_of(const Operation& operation) {
  return operation.members.empty() ? std::span(&operation, 1) : std::span(operation.members);
}

WeightStore::Lease lease_weights(std::span<const Operation> operations, WeightStore& weights) {
  std::set<WeightStore::Key> wanted;
  for (const Operation& operation : operations) {
    for (const Operation& member : members_of(operation)) {
      for (const Operand& operand : member.weights) {
        wanted.emplace(weights.matrix(member.bank_of(operand), operand.parts).bank,
                       member.variant->order);
      }
    }
  }
  return weights.lease(wanted);
}

Call with_weights(const Operation& operation, WeightStore& weights,
                  const WeightStore::Lease& lease) {
  Call call = operation.call;
  for (const Operand& operand : operation.weights) {
    const WeightRef matrix = weights.matrix(operation.bank_of(operand), operand.parts);
    operand.field(call) =
        lease.at({matrix.bank, operation.variant->order})->matrices.at(matrix.index);
  }
  return call;
}

std::function<void(Queue)> runner_of(const Operation& operation, const std::vector<Call>& calls) {
  if (operation.run_members) {
    return [run = operation.run_members, calls](Queue queue) { run(calls, queue); };
  }
  return [variant = operation.variant, call = calls.front()](Queue queue) {
    variant->run(call, queue);
  };
}

NextWeights first_weights_of(std::span<const Call> calls) {
  for (const Call& call : calls) {
    const auto* gemv = std::get_if<Gemv>(&call);
    if (gemv != nullptr) return {gemv->weights.data, data_bytes(gemv->weights)};
  }
  return {};
}

// Tells each task the weights of the first GEMV after it. `own` has each task's first.
void announce_weights(std::span<Task> tasks, std::span<const NextWeights> own) {
  NextWeights next;
  for (size_t i = tasks.size(); i-- > 0;) {
    tasks[i].run = [run = std::move(tasks[i].run), next](Queue queue) {
      queue.next = next;
      run(queue);
    };
    if (own[i].data != nullptr) next = own[i];
  }
}

int64_t bytes_of_one_expert(const ExpertGemv& gemv) {
  const Matrix expert{gemv.weights.encoding, Order::canonical, gemv.outputs(), gemv.weights.cols};
  return storage_bytes(expert) * (gemv.gated() ? 2 : 1);
}

const ExpertGemv* experts_of_many_rows(const Launch& launch) {
  const auto* gemv = std::get_if<ExpertGemv>(&launch.call);
  return gemv != nullptr && gemv->rows > 1 ? gemv : nullptr;
}

int64_t bytes_of(const Call& call, std::span<const int> starts) {
  if (const auto* route = std::get_if<Route>(&call)) return storage_bytes(route->router);
  if (const auto* gemv = std::get_if<ExpertGemv>(&call)) {
    return gemv->used * bytes_of_one_expert(*gemv);
  }
  if (const auto* gemv = std::get_if<Gemv>(&call)) {
    Matrix unpadded = gemv->weights;
    unpadded.order = Order::canonical;
    return storage_bytes(unpadded) * (gemv->gated() ? 2 : 1);
  }
  if (const auto* net = std::get_if<DeltaNet>(&call)) {
    return int64_t{2} * net->sequences * net->value_heads * net->key_dim * net->value_dim *
           size_of(Scalar::f32);
  }
  int64_t bytes = 0;
  if (const auto* attention = std::get_if<Attention>(&call)) {
    for (const int start : starts) {
      const int64_t keys = start + attention->batch.tokens - attention->first_key(start);
      bytes += 2 * keys * attention->pool.slot_elements() * size_of(Scalar::bf16);
    }
  }
  return bytes;
}

}  // namespace

std::string Task::name() const { return fmt::format("{}", fmt::join(sites, "+")); }

Schedule schedule_of(const Pass& pass, const Plan& plan, WeightStore& weights, const State& state) {
  const Device& device = weights.device();
  const std::vector<Operation> operations =
      fuse(operations_of(pass, weights, state), &plan,
           {device.capabilities(), state, pass.kind == Pass::Kind::step});
  Schedule schedule{.queue = queue_of(device, plan), .weights = lease_weights(operations, weights)};
  std::vector<NextWeights> first_weights;
  for (const Operation& operation : operations) {
    std::vector<std::string> sites;
    std::vector<Call> calls;
    for (const Operation& member : members_of(operation)) {
      sites.push_back(member.site);
      calls.push_back(with_weights(member, weights, schedule.weights));
      schedule.launches.push_back({member.site, member.variant, calls.back()});
    }
    schedule.tasks.push_back({std::move(sites), runner_of(operation, calls)});
    first_weights.push_back(first_weights_of(calls));
  }
  announce_weights(schedule.tasks, first_weights);
  return schedule;
}

int64_t bytes_moved(const Schedule& schedule, std::span<const int> starts) {
  int64_t bytes = 0;
  for (const Launch& launch : schedule.launches) bytes += bytes_of(launch.call, starts);
  return bytes;
}

bool has_further_experts(const Schedule& schedule) {
  return std::ranges::any_of(schedule.launches, experts_of_many_rows);
}

int64_t further_expert_bytes(const Schedule& schedule, Device& device) {
  int64_t bytes = 0;
  for (const Launch& launch : schedule.launches) {
    const ExpertGemv* gemv = experts_of_many_rows(launch);
    if (gemv == nullptr) continue;
    const std::vector<int32_t> chosen = device.download(gemv->chosen, gemv->choices());
    const std::set<int32_t> different(chosen.begin(), chosen.end());
    bytes += (std::ssize(different) - gemv->used) * bytes_of_one_expert(*gemv);
  }
  return bytes;
}

}  // namespace abba::decode
