#include "variants/checks/checks.hpp"

#include "variants/checks/checker.hpp"

namespace abba {
namespace checks {

std::vector<Encoding> computable_encodings() {
  std::vector<Encoding> encodings;
  for (const Descriptor& format : descriptors()) {
    if (is_computable(format.encoding)) encodings.push_back(format.encoding);
  }
  return encodings;
}

namespace {

template <EncodingKind kKind>
Suite gemv_suite() {
  return {gemv_operation_of(kKind), [] { return gemv_cases(kKind); },
          [](Checker& checker) {
            for (const Descriptor& format : descriptors()) {
              if (format.kind == kKind) check_chains(checker, format.encoding);
            }
          }};
}

std::vector<Suite> suites_with_cases() {
  std::vector<Suite> all{
      gemv_suite<EncodingKind::ternary>(),
      gemv_suite<EncodingKind::dense>(),
      gemv_suite<EncodingKind::affine>(),
      gemv_suite<EncodingKind::block>(),
      {"norm", norm_cases, nullptr},
      {"gated_norm", gated_norm_cases, nullptr},
      {"embed", embed_cases, nullptr},
      {"translate", translate_cases, nullptr},
      {"far_translate", nullptr, check_far_rows},
      {"pool_write", pool_write_cases, nullptr},
      {"attention", attention_cases, check_chained_attention},
      {"delta_net", delta_net_cases, check_deferred_delta_net},
      {"sample", sample_cases, nullptr},
      {"route", route_cases, nullptr},
      {"expert_gemv", expert_gemv_cases, nullptr},
      {"relayout", nullptr, check_relayout},
      {"fill", nullptr, check_fill},
  };
  std::erase_if(all, [](const Suite& suite) { return suite.cases && suite.cases().empty(); });
  return all;
}

}  // namespace

std::span<const Suite> suites() {
  static const std::vector<Suite> kSuites = suites_with_cases();
  return kSuites;
}

void Suite::run(Checker& checker) const {
  if (cases != nullptr) checker.check(cases());
  if (more != nullptr) more(checker);
}

}  // namespace checks

ShapeCheck::ShapeCheck(Device& device, const Call& shape)
    : device_(device), problem_(std::make_unique<checks::Problem>(shape)) {}

ShapeCheck::~ShapeCheck() = default;

double ShapeCheck::tolerance_used(const Variant& variant) {
  checks::Stage stage(device_, *problem_, {.items = problem_->items()}, variant.order);
  variant.run(stage.call(), device_.queue());
  checks::Witnesses witnesses;
  return stage.inspect(witnesses, variant.name).used;
}

std::vector<CheckResult> run_checks(Device& device) {
  checks::Checker checker(device);
  for (const checks::Suite& suite : checks::suites()) suite.run(checker);
  return checker.results();
}

}  // namespace abba
