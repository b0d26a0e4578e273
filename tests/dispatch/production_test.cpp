// What a production build rests on. tests/package/check makes real ones.

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "decode/step/sites.hpp"
#include "variants/dispatch.hpp"

namespace abba {
namespace {

using table::Match;
using testing::HasSubstr;

// As "operation backend variant".
std::set<std::string> listed_fallbacks() {
  std::set<std::string> listed;
  std::ifstream file(ABBA_FALLBACKS);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string operation, call, backend;
    words >> operation >> call >> backend;
    for (std::string name; words >> name;) {
      listed.insert(fmt::format("{} {} {}", operation, backend, name));
    }
  }
  return listed;
}

TEST(Production, EveryDefaultIsAListedFallback) {
  std::vector<Capabilities> devices{{}, {.avx512 = true}};
#ifdef ABBA_HAS_CUDA
  devices.insert(devices.end(), {{Backend::cuda, 80, 108, 163 << 10},
                                 {Backend::cuda, 86, 82, 99 << 10},
                                 {Backend::cuda, 90, 132, 227 << 10},
                                 {Backend::cuda, 120, 170, 99 << 10}});
#endif
  const auto cpu = open_device("cpu");
  std::set<std::string> defaults;
  for (const std::string& preset : decode::preset_names()) {
    const decode::Model model = decode::load_model(preset);
    for (const int batch : {1, 2}) {
      for (const decode::Site& site : sites_of(*cpu, model, {.batch = batch, .context = 1})) {
        for (const Capabilities& device : devices) {
          defaults.insert(fmt::format("{} {} {}", signature_of(site.call).operation,
                                      device.backend == Backend::cpu ? "cpu" : "cuda",
                                      default_variant(site.call, device).name));
        }
      }
    }
  }
  for (const std::string& listed : listed_fallbacks()) defaults.erase(listed);
  EXPECT_THAT(defaults, testing::IsEmpty()) << "add these to " << ABBA_FALLBACKS;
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
