#include "variants/checks/stage.hpp"

#include <algorithm>

#include "variants/checks/text.hpp"

namespace abba::checks {
namespace {

constexpr int64_t kAlignment = 256;
constexpr int64_t kGuardBytes = 1024;
// A larger array is repeated on the device; a larger input is not read back.
constexpr int64_t kSmallBytes = 1 << 20;

Matrix in_order(Matrix matrix, Order order) {
  matrix.order = order;
  return matrix;
}

// The matrices that a variant takes in its own order.
std::vector<Matrix*> matrices_of(Call& call) {
  if (auto* embed = std::get_if<Embed>(&call)) return {&embed->table};
  const auto of = [](auto& gemv) -> std::vector<Matrix*> {
    if (gemv.gated()) return {&gemv.weights, &gemv.up};
    return {&gemv.weights};
  };
  if (auto* experts = std::get_if<ExpertGemv>(&call)) return of(*experts);
  return of(std::get<Gemv>(call));
}

bool is_only_written(const Array& array) {
  return array.role != Role::input &&
         std::ranges::count(array.pattern, poison_of(array.role)) == std::ssize(array.pattern);
}

}  // namespace

Stage::Stage(Device& device, Problem& problem, const Arrangement& arrangement, Order order)
    : device_(device), problem_(problem), arrangement_(arrangement), order_(order) {
  lay_out();
}

Stage::Stage(Stage&& earlier, Problem& problem)
    : device_(earlier.device_),
      problem_(problem),
      arrangement_(earlier.arrangement_),
      order_(earlier.order_),
      memory_(std::move(earlier.memory_)) {
  lay_out();
}

void Stage::lay_out() {
  problem_.arrange(arrangement_);
  for (const Array& array : problem_.arrays()) {
    const int64_t offset = bytes_ + kGuardBytes + (arrangement_.unaligned ? array.alignment : 0);
    placed_.push_back({&array, offset, array.bytes * (array.per_item ? arrangement_.items : 1)});
    bytes_ = round_up(offset + placed_.back().bytes + kGuardBytes, kAlignment);
  }
  if (Call shape = problem_.call(); order_ != Order::canonical) {
    for (const Matrix* matrix : matrices_of(shape)) {
      reordered_.push_back(bytes_);
      bytes_ += round_up(storage_bytes(in_order(*matrix, order_)), kAlignment);
    }
  }

  const bool used = memory_ != nullptr;
  if (!used) memory_ = device_.allocate(bytes_);
  for (const Placed& placed : placed_) {
    if (!used || !is_only_written(*placed.array)) upload(placed);
  }
  call_ = call_at(memory_.get());
  Call canonical = problem_.call();
  for (size_t i = 0; i < reordered_.size(); ++i) {
    device_.relayout(*matrices_of(canonical)[i], order_, memory_.get() + reordered_[i]);
  }
  device_.synchronize();  // a kernel that overlaps reads its weights early
}

NamedBytes Stage::large_inputs() const {
  NamedBytes inputs;
  for (const auto& [array, offset, bytes] : placed_) {
    if (array->role != Role::input || bytes <= kSmallBytes) continue;
    inputs.emplace_back(array->name, std::span(memory_.get() + offset, bytes));
  }
  if (reordered_.empty()) return inputs;
  inputs.emplace_back("weights", std::span(memory_.get() + reordered_[0], memory_.get() + bytes_));
  return inputs;
}

NamedBytes Stage::activations() const {
  NamedBytes inputs;
  for (const auto& [array, offset, bytes] : placed_) {
    const bool of_ids = std::holds_alternative<IdType>(array->type);
    if (array->role != Role::input || !(array->per_item || of_ids)) continue;
    inputs.emplace_back(array->name, std::span(memory_.get() + offset, bytes));
  }
  return inputs;
}

// The first `bytes` of an array before a run, between its guards.
Bytes Stage::image_of(const Placed& placed, int64_t bytes) const {
  const Array& array = *placed.array;
  Bytes image(bytes + 2 * kGuardBytes, poison_of(array.role));
  if (array.pattern.empty()) return image;
  int64_t from = array.per_item ? problem_.item_at(arrangement_, 0) * array.bytes : 0;
  for (int64_t done = 0; done < bytes; from = 0) {
    const int64_t count = std::min(std::ssize(array.pattern) - from, bytes - done);
    std::copy_n(array.pattern.begin() + from, count, image.begin() + kGuardBytes + done);
    done += count;
  }
  return image;
}

void Stage::upload(const Placed& placed) {
  std::byte* data = memory_.get() + placed.offset;
  const int64_t period = std::max<int64_t>(std::ssize(placed.array->pattern), 1);
  int64_t done = std::min(placed.bytes, round_up(kSmallBytes, period));
  const Bytes image = image_of(placed, done);
  device_.copy(data - kGuardBytes, image.data(), std::ssize(image));
  if (done == placed.bytes) return;
  for (; done < placed.bytes; done *= 2) {
    device_.copy(data + done, data, std::min(done, placed.bytes - done));
  }
  device_.copy(data + placed.bytes, image.data(), kGuardBytes);
}

Call Stage::call_at(std::byte* memory) {
  for (const Placed& placed : placed_) placed.array->point(memory + placed.offset);
  Call call = problem_.call();
  for (size_t i = 0; i < reordered_.size(); ++i) {
    Matrix& matrix = *matrices_of(call)[i];
    matrix = placed_at(in_order(matrix, order_), memory + reordered_[i]);
  }
  return call;
}

Call Stage::copy_to(std::byte* memory) {
  device_.copy(memory, memory_.get(), bytes_);
  return call_at(memory);
}

Finding Stage::inspect(Witnesses& witnesses, const std::string& run) {
  device_.synchronize();
  Finding all;
  for (const Placed& placed : placed_) {
    const Array& array = *placed.array;
    const std::byte* data = memory_.get() + placed.offset;
    const bool whole = placed.bytes <= kSmallBytes;
    Bytes guarded =
        device_.download(data - kGuardBytes, 2 * kGuardBytes + (whole ? placed.bytes : 0));
    if (!whole) device_.copy(&guarded[kGuardBytes], data + placed.bytes, kGuardBytes);
    const auto got = std::span(guarded).subspan(kGuardBytes, whole ? placed.bytes : 0);

    Finding finding;
    if (array.role == Role::output) finding = inspect_items(placed, got, witnesses, run);
    if (array.role == Role::input) {
      const Bytes before = image_of(placed, std::ssize(got));
      const std::string change = array.difference(got, std::span(before).subspan(kGuardBytes));
      if (!change.empty()) finding = broken("a write to an input: " + change);
    }
    finding.merge(inspect_guards(placed, guarded));
    if (!finding.failure.empty()) finding.failure = array.name + ": " + finding.failure;
    all.merge(finding);
  }
  return all;
}

Finding Stage::inspect_guards(const Placed& placed, std::span<const std::byte> guarded) const {
  const std::byte poison = poison_of(placed.array->role);
  for (int64_t i = 0; i < kGuardBytes; ++i) {
    if (guarded[kGuardBytes - 1 - i] != poison) {
      return broken(text("a stray write, ", i, " bytes before its start"));
    }
    if (guarded.last(kGuardBytes)[i] != poison) {
      return broken(text("a stray write, ", i, " bytes after its end"));
    }
  }
  return {};
}

// `got` is empty for a large array, which is read back an item at a time.
Finding Stage::inspect_items(const Placed& placed, std::span<const std::byte> got,
                             Witnesses& witnesses, const std::string& run) const {
  const Array& array = *placed.array;
  Bytes one_item(got.empty() ? array.bytes : 0);
  Finding all;
  const int places = array.per_item ? arrangement_.items : 1;
  for (int place = 0; place < places && all.failure.empty(); ++place) {
    const int item = array.per_item ? problem_.item_at(arrangement_, place) : 0;
    const int64_t first = place * array.bytes;
    device_.copy(one_item.data(), memory_.get() + placed.offset + first, std::ssize(one_item));
    const std::span<const std::byte> bytes =
        got.empty() ? one_item : got.subspan(first, array.bytes);
    const auto witness = witnesses.find({&array, item});
    const bool seen = witness != witnesses.end();
    const std::string change = seen ? array.difference(bytes, witness->second.bytes) : "";

    Finding finding =
        seen && change.empty() ? Finding{witness->second.used} : array.judge(item, bytes);
    if (finding.failure.empty() && !change.empty()) {
      finding = broken(text("other bits than from ", witness->second.run, ": ", change));
    }
    if (!finding.failure.empty()) {
      finding.failure = text("place ", place, " (item ", item, "): ", finding.failure);
    } else if (!seen) {
      witnesses[{&array, item}] = {{bytes.begin(), bytes.end()}, finding.used, run};
    }
    all.merge(finding);
  }
  return all;
}

}  // namespace abba::checks
