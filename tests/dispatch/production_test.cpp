// What a production build rests on. tests/package/check makes real ones.

#include <gmock/gmock.h>

#include <set>

#include "decode/step/sites.hpp"
#include "variants/catalogue.hpp"
#include "variants/default_conditions.hpp"
#include "variants/dispatch.hpp"

namespace abba {
namespace {

using table::Match;
using testing::HasSubstr;

// The rows that the build writes for abba_default(), whose variants a production build holds.
const struct {
  Backend backend;
  std::string_view name;
  bool (*suits)(const Call&);
} kListedDefaults[] = {
#include "default.inc"
};

TEST(Production, EveryDefaultIsAListedFallback) {
  std::vector<Capabilities> devices{{}, {.avx512 = true}};
#ifdef ABBA_HAS_CUDA
  devices.insert(devices.end(), {{Backend::cuda, 80, 108, 163 << 10},
                                 {Backend::cuda, 86, 82, 99 << 10},
                                 {Backend::cuda, 90, 132, 227 << 10},
                                 {Backend::cuda, 120, 170, 99 << 10}});
#endif
  const auto cpu = open_device("cpu");

  for (const std::string& preset : decode::preset_names()) {
    const decode::Model model = decode::load_model(preset);
    for (const int batch : {1, 2}) {
      for (const decode::Site& site : sites_of(*cpu, model, {.batch = batch, .context = 1})) {
        for (const Capabilities& device : devices) {
          const std::string& name = default_variant(site.call, device).name;
          EXPECT_TRUE(std::ranges::any_of(kListedDefaults,
                                          [&](const auto& listed) {
                                            return listed.backend == device.backend &&
                                                   listed.name == name && listed.suits(site.call);
                                          }))
              << name << " at " << site.name << " of " << preset << " needs an abba_default()";
        }
      }
    }
  }
}

#ifdef __x86_64__
TEST(Production, OnlyTheTernaryDefaultWithoutAvx512HasMovedAndATableKeepsItsClass) {
  const auto cpu = open_device("cpu");
  int moved = 0;
  for (const char* preset : {"bonsai-mini", "gemma4-mini"}) {
    for (const decode::Site& site : sites_of(*cpu, decode::load_model(preset), {.context = 1})) {
      const Capabilities wide{.avx512 = true};
      EXPECT_EQ(&former_default_variant(site.call, wide), &default_variant(site.call, wide));
      const Variant& former = former_default_variant(site.call, {});
      if (signature_of(site.call).operation != "ternary_gemv") {
        EXPECT_EQ(&former, &default_variant(site.call, {}));
        continue;
      }
      ++moved;
      EXPECT_EQ(default_variant(site.call, wide).name, "lookup-4");
      EXPECT_EQ(default_variant(site.call, {}).numerics, "digits");
      EXPECT_EQ(former.name, "full");
      const table::Key key{"cpu", "model", "decode", "greedy", site.name};
      const table::Entry fallback{
          .key = key, .variant = "full", .numerics = "simd", .is_fallback = true};
      EXPECT_EQ(choose_variant({&fallback, 1}, key, 1, 1, site.call, {}).variant, &former);
    }
  }
  EXPECT_GT(moved, 0);
}
#endif

TEST(Fingerprints, DifferBetweenEncodingsAndBetweenTheKernelsOfAFile) {
  std::set<std::string> seen;
  for (const Variant& variant : all_variants()) {
    EXPECT_TRUE(seen.insert(variant.fingerprint).second) << variant.name;
  }
  EXPECT_NE(fingerprint_of("cpu::norm_tree", "x"), fingerprint_of("cpu::gated_norm_serial", "x"));
}

TEST(Catalogue, TakesAProgramsOwnVariants) {
  std::vector<Variant> own;
  Family<Norm>(own, "norm/norm_cpu.cpp").add("mine", "tree-256", cpu::norm_tree, "leaves", 256);
  ASSERT_EQ(own.size(), 1);
  EXPECT_EQ(own[0].fingerprint, fingerprint_of("norm/norm_cpu.cpp", "mine", {{"leaves", 256}}));
  EXPECT_TRUE(own[0].applies(Norm{}, {}));
  EXPECT_FALSE(own[0].applies(Sample{}, {}));
}

class NormTable : public testing::Test {
 protected:
  NormTable() {
    const auto variants = variants_for(call_, {});
    const Variant& chosen = **std::ranges::find(variants, "tree-1024", &Variant::name);
    const table::Key key{"cpu",
                         "model",
                         "decode",
                         "greedy",
                         "norm",
                         signature_.operation,
                         signature_.shape,
                         signature_.types};
    entries_.push_back(
        {key, {1, 4}, {0, 99}, 1, 64, chosen.name, chosen.numerics, chosen.fingerprint, "cpu"});
    entries_.push_back(entries_.front());
    entries_.back().is_fallback = true;
  }

  std::pair<std::string, Match> choose(std::string_view device, int64_t batch) const {
    const auto [variant, match] = choose_variant(
        entries_, {device, "model", "decode", "greedy", "norm"}, batch, 64, call_, {});
    return {variant->name, match};
  }

  const Call call_ = Norm{.width = 512};
  const Signature signature_ = signature_of(call_);
  std::vector<table::Entry> entries_;
};

TEST_F(NormTable, KeepsItsClassOnItsOwnDeviceOnly) {
  using testing::Pair;
  EXPECT_THAT(choose("cpu", 1), Pair("tree-1024", Match::kExact));
  EXPECT_THAT(choose("cpu", 4), Pair("tree-1024", Match::kInRange));
  EXPECT_THAT(choose("cpu", 5), Pair("tree-1024", Match::kFallback));
  EXPECT_THAT(choose("another", 1), Pair(default_variant(call_, {}).name, Match::kFallback));
}

TEST_F(NormTable, IsStaleOnceAKernelDiffers) {
  EXPECT_EQ(why_stale(entries_), "");
  entries_[0].fingerprint = "0";
  EXPECT_THAT(why_stale(entries_), HasSubstr("tree-1024 at norm of model has changed"));
  entries_[0].variant = "tree-3";
  EXPECT_THAT(why_stale(entries_), HasSubstr("is gone"));
  EXPECT_THROW(choose("cpu", 1), std::invalid_argument);
  entries_[0].fingerprint = "";
  EXPECT_THAT(why_stale(entries_), HasSubstr("has no fingerprint"));
}

}  // namespace
}  // namespace abba
