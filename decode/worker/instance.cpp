#include "decode/worker/instance.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "decode/run/profiling.hpp"
#include "decode/run/transcript.hpp"

namespace abba::decode {
namespace {

constexpr int kVerifiedSteps = 4;
constexpr int kMostTimedSteps = 16;

// LongRoPE's factors go by the length of the cache. The cell's own cache decides them, so that a
// sequence's bits do not depend on the prompts beside it.
int cache_length_for(int positions, const Model& model, const State& of_cell) {
  const AttentionShape& shape =
      model.attention.long_frequencies.empty() ? model.local_attention : model.attention;
  if (shape.long_frequencies.empty()) return positions;
  if (of_cell.limit > shape.short_context) return std::max(positions, shape.short_context + 1);
  require(positions <= shape.short_context, "context",
          fmt::format("must be at least {} to decode past that position, where this model's "
                      "LongRoPE changes its factors",
                      shape.short_context));
  return positions;
}

// Enough for a run of some milliseconds. It goes by bytes, which every plan of a cell shares.
// The small matrices of a model with experts move them at about half the rate.
int timed_steps(const Schedule& step, const Model& model, const Cell& cell, Backend backend) {
  const int64_t on_gpu = model.experts.count > 0 ? 6'000'000'000 : 12'000'000'000;
  const int64_t target = backend == Backend::cuda ? on_gpu : 24'000'000;
  const int64_t bytes = bytes_moved(step, std::vector<int>(cell.batch, cell.context));
  return static_cast<int>(std::min<int64_t>(ceil_div(target, bytes), kMostTimedSteps));
}

// The longest prompt.
int check_prompts(const std::vector<std::vector<int32_t>>& prompts, const Model& model,
                  const Cell& cell) {
  require(std::ssize(prompts) == cell.batch, "prompts",
          fmt::format("are {} for a batch of {}", prompts.size(), cell.batch));
  int longest = 0;
  for (const auto& prompt : prompts) {
    require_within(std::ssize(prompt), 1, kMaxContext, "a prompt's length");
    for (const int32_t id : prompt)
      require_within(id, 0, model.vocabulary - 1, "a prompt's token id");
    longest = std::max(longest, static_cast<int>(prompt.size()));
  }
  return longest;
}

template <class Visit>
void for_each_pass(int sequence, std::span<const int32_t> prompt, int most, const Visit& visit) {
  for (const Pass& pass : Decoder::prompt_passes(sequence, static_cast<int>(prompt.size()), most)) {
    visit(pass, prompt.first(pass.tokens));
    prompt = prompt.subspan(pass.tokens);
  }
}

class LogitsFile {
 public:
  explicit LogitsFile(std::string path) : path_(std::move(path)) {
    if (path_.empty()) return;
    file_.open(path_, std::ios::binary);
    if (!file_) throw std::invalid_argument(why_not());
  }

  void append(const std::vector<float>& logits) {
    if (path_.empty()) return;
    file_.write(reinterpret_cast<const char*>(logits.data()),
                static_cast<std::streamsize>(std::span(logits).size_bytes()));
    file_.flush();
    if (!file_) throw std::runtime_error(why_not());  // A full disk is no bad input.
  }

 private:
  std::string why_not() const {
    const std::string cause = std::strerror(errno);
    return "cannot write logits to " + path_ + ": " + cause;
  }

  std::string path_;
  std::ofstream file_;
};

}  // namespace

Instance::Instance(Runtime& runtime, std::shared_ptr<Workload> workload, const Plan& plan)
    : runtime_(runtime),
      workload_(std::move(workload)),
      plan_(workload_->accept(plan)),
      decoder_(runtime, workload_->weights(), workload_->state(), plan_) {
  const Cell& cell = workload_->cell();
  if (cell.phase == Phase::decode) {
    timed_steps_ = timed_steps(main_schedule(), workload_->model(), cell,
                               workload_->device().capabilities().backend);
    return;
  }
  prompts_.resize(cell.batch);
  for (int sequence = 0; sequence < cell.batch; ++sequence) {
    for (int position = 0; position < cell.context; ++position) {
      prompts_[sequence].push_back(seeded_token(workload_->model(), sequence, position));
    }
    // The last pass first: it alone has the head, whose loading takes the most room.
    std::vector<Pass> passes = Decoder::prompt_passes(sequence, cell.context, pass_size_);
    std::ranges::reverse(passes);
    for (const Pass& pass : passes) decoder_.schedule(pass);
  }
}

const Schedule& Instance::main_schedule() { return decoder_.schedule(main_pass_); }

Plan Instance::effective_plan() {
  Plan plan;
  const Capabilities device = workload_->device().capabilities();
  for (const StepSite& site : step_sites_of(workload_->model(), device, workload_->cell())) {
    plan[site.name] = plan_.at(site.name);
  }
  for (const Launch& launch : main_schedule().launches) plan[launch.site] = launch.variant->name;
  return plan;
}

int64_t Instance::feed_seeded_prompts() {
  int64_t bytes = 0;
  for (int sequence = 0; sequence < std::ssize(prompts_); ++sequence) {
    bytes += decoder_.feed(sequence, prompts_[sequence], pass_size_);
  }
  return bytes;
}

// Counting waits for the device after each pass, so it is done in a run that is not timed. Every
// run makes the same choices.
int64_t Instance::count_further_bytes() {
  if (!has_further_experts(main_schedule())) return 0;
  prompts_.empty() ? decoder_.start_at_context() : decoder_.start_empty();
  int64_t bytes = 0;
  for (int sequence = 0; sequence < std::ssize(prompts_); ++sequence) {
    for_each_pass(sequence, prompts_[sequence], pass_size_, [&](const Pass& pass, auto tokens) {
      decoder_.feed(pass, tokens);
      bytes += decoder_.further_bytes();
    });
  }
  for (int step = 0; step < timed_steps_; ++step) {
    decoder_.step();
    bytes += decoder_.further_bytes();
  }
  return bytes;
}

sdk::Timing Instance::run() {
  if (!further_bytes_) further_bytes_ = count_further_bytes();
  const Cell& cell = workload_->cell();
  const bool prefill = cell.phase == Phase::prefill;
  prefill ? decoder_.start_empty() : decoder_.start_at_context();
  int64_t bytes = 0;
  const double seconds = workload_->device().time([&] {
    bytes = feed_seeded_prompts();
    for (int step = 0; step < timed_steps_; ++step) bytes += decoder_.step();
  });
  sdk::Timing timing{.seconds = seconds,
                     .tokens = cell.batch * (prefill ? cell.context : timed_steps_),
                     .bytes = bytes + *further_bytes_,
                     .flop_count = decoder_.flop_count()};
  runtime_.observe(timing);
  return timing;
}

sdk::Verification Instance::verify() {
  // A user's kernel that is wrong must not get near the model's weights.
  const auto [used, failure] = workload_->check_kernels(plan_);
  if (!failure.empty()) return {.tolerance_used = used, .failure = failure};
  Transcript transcript(workload_->cell().batch);
  if (workload_->cell().phase == Phase::prefill) {
    decoder_.start_empty();
    feed_seeded_prompts();
    transcript.record(workload_->device(), workload_->state());
  } else {
    decoder_.start_at_context();
    for (int step = 0; step < kVerifiedSteps; ++step) {
      decoder_.step();
      transcript.record(workload_->device(), workload_->state());
    }
  }
  return {transcript.bits(), transcript.token_hash(), transcript.finite(),
          std::max(used, workload_->tolerance_used(main_schedule()))};
}

// Puts every sequence where a profiled pass starts, and returns the positions of that pass's own.
// Of a prompt, the pass in its middle stands for all.
std::vector<int> Instance::rewind_for_profile() {
  const Cell& cell = workload_->cell();
  const bool step = cell.phase == Phase::decode;
  const int position = step ? cell.context : (cell.context - main_pass_.tokens) / 2;
  for (int sequence = 0; sequence < cell.batch; ++sequence) {
    workload_->state().set_position(sequence, position);
  }
  std::vector<int> starts(step ? cell.batch : 1, position);
  return starts;
}

std::vector<sdk::KernelProfile> Instance::profile() {
  run();
  auto kernels = runtime_.profile(main_schedule(), [&] { rewind_for_profile(); });
  add_sites_and_bytes(kernels, main_schedule(), rewind_for_profile(), workload_->device());
  return kernels;
}

double Instance::isolate(const std::string& site, const std::string& variant) {
  Plan plan = plan_;
  plan[site] = variant;
  const Schedule schedule =
      schedule_of(main_pass_, workload_->accept(plan), workload_->weights(), workload_->state());
  run();  // leaves valid tokens and logits, whatever another site did alone
  rewind_for_profile();
  return time_alone(runtime_, workload_->device(), schedule, site);
}

sdk::Decoded Instance::decode(const sdk::DecodeRequest& request) {
  const Cell& cell = workload_->cell();
  Device& device = workload_->device();
  require_within(request.steps, 1, kMaxSteps, "steps");
  require_within(request.prompt_pass.value_or(1), 1, kMaxPass, "prompt_pass");
  const auto& prompts = request.prompts.empty() ? prompts_ : request.prompts;
  const bool prompted = !prompts.empty();
  const int start = prompted ? check_prompts(prompts, workload_->model(), cell) : cell.context;
  const int pass = prompted ? static_cast<int>(request.prompt_pass.value_or(pass_size_)) : 1;
  const int steps = static_cast<int>(request.steps);
  const int widest = std::min(pass, start);
  std::optional<State> larger;
  if (start + steps > workload_->state().limit || widest > std::ssize(workload_->state().prompt)) {
    const int length = cache_length_for(start + steps, workload_->model(), workload_->state());
    larger.emplace(device, workload_->model(), cell, length, widest);
  }
  State& state = larger ? *larger : workload_->state();
  Decoder decoder(runtime_, workload_->weights(), state, plan_);
  LogitsFile file(request.logits_file);
  Transcript transcript(cell.batch);

  // Only the cell's own phase is timed, and nothing is compiled while the clock runs.
  double seconds = 0;
  int64_t bytes = 0;
  int64_t tokens = 0;
  int64_t flop_count = 0;
  const auto perform = [&](Phase phase, int64_t count, const std::function<int64_t()>& work) {
    int64_t moved = 0;
    const int64_t earlier_count = decoder.flop_count();
    const double elapsed = device.time([&] { moved = work(); });
    if (phase != cell.phase) return;
    seconds += elapsed;
    bytes += moved + decoder.further_bytes();
    tokens += count;
    flop_count += decoder.flop_count() - earlier_count;
  };
  prompted ? decoder.start_empty() : decoder.start_at_context();
  for (int sequence = 0; sequence < std::ssize(prompts); ++sequence) {
    for_each_pass(sequence, prompts[sequence], pass, [&](const Pass& part, auto ids) {
      decoder.schedule(part);
      perform(Phase::prefill, part.tokens, [&] { return decoder.feed(part, ids); });
    });
  }
  decoder.schedule({});
  for (int step = 0; step < steps; ++step) {
    // A prompt's last pass has made the first token.
    if (step > 0 || !prompted) perform(Phase::decode, cell.batch, [&] { return decoder.step(); });
    file.append(transcript.record(device, state));
  }
  if (!transcript.finite()) throw std::runtime_error("the decode gave logits that are not finite");
  sdk::Decoded decoded{.tokens = transcript.tokens(), .bits = transcript.sequence_bits()};
  if (tokens > 0) {
    decoded.seconds = seconds;
    decoded.bytes = bytes;
    decoded.timed_tokens = tokens;
    decoded.flop_count = flop_count;
  }
  return decoded;
}

}  // namespace abba::decode
