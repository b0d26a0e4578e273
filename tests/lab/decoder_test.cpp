// The `abba` program with its own worker and benchmark, on the CPU.

#include <fmt/format.h>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

constexpr std::string_view kSmallCell = "--model bonsai-mini --device cpu --context 16 --json";

class Decoder : public CommandTest {
 protected:
  // Threads that wait for one another crawl when other tests share the cores.
  Decoder() { setenv("OMP_NUM_THREADS", "1", 1); }

  Json succeed(const std::string& arguments) {
    const Outcome outcome = abba(fmt::format("{} {}", arguments, kSmallCell));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json();
  }
};

TEST_F(Decoder, ATunedTableDecodesWithTheDefaultsBits) {
  const Json tuned = succeed("tune --site translate --pin pool_write=split --threshold 5%");
  EXPECT_EQ(tuned["bit_exact"], true);
  EXPECT_EQ(tuned["seeded"], true);
  EXPECT_GT(tuned["tokens_per_second"], 0);
  EXPECT_GT(tuned["roofline_fraction"], 0);
  EXPECT_EQ(trial(tuned, "translate", "flat")["bits"], tuned["bits"]);
  EXPECT_GT(trial(tuned, "translate", "flat")["step_seconds"], 0);
  EXPECT_EQ(tuned["questions"].at(0)["bit_exact"], true);

  ASSERT_EQ(abba("dispatch --allow-dirty --output table.json").status, 0);
  const Json from_table = succeed("decode --steps 4 --plan table.json");
  EXPECT_EQ(from_table["plan"], tuned["plan"]);
  EXPECT_EQ(from_table["plan"]["pool_write"], "split");
  EXPECT_EQ(from_table["bits"], succeed("decode --steps 4")["bits"]);
}

TEST_F(Decoder, WeightsArePartOfTheModelsName) {
  write("tiny.json", R"({"model_type": "llama", "hidden_size": 64, "intermediate_size": 256,
                         "vocab_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2})");
  const std::string cell = " --model tiny.json --device cpu --context 16 --json";
  const std::string search = " --site translate --pin pool_write=split --threshold 20%";
  ASSERT_EQ(abba("tune --weights q8_0,Q4_K_M" + search + cell).status, 0);
  ASSERT_EQ(abba("dispatch --allow-dirty --output table.json").status, 0);
  const Json decoded = abba("decode --steps 2 --weights q4_k_m --plan table.json" + cell).json();
  EXPECT_TRUE(decoded["model"].get<std::string>().starts_with("tiny.json:q4_k_m@"));
  EXPECT_EQ(decoded["plan"]["pool_write"], "split");
  EXPECT_NE(decoded["bits"], abba("decode --steps 2 --weights q8_0" + cell).json()["bits"]);
  const Outcome check = abba("dispatch check table.json --device cpu");
  EXPECT_EQ(check.status, 0) << check.out << check.err;
  expect_refusal("decode --weights q8_0", "needs --model");
}

TEST_F(Decoder, EachSequenceDecodesAsItWouldAlone) {
  const Json both = succeed("decode --steps 3 --prompt-ids 1,2,3 --prompt-ids 9 --logits both.bin");
  const Json alone =
      succeed("decode --steps 3 --prompt-ids 1,2,3 --prompt-pass 1 --logits alone.bin");
  EXPECT_EQ(both["tokens"][0], alone["tokens"][0]);
  EXPECT_EQ(both["bits"][0], alone["bits"][0]);
  EXPECT_NE(both["bits"][1], alone["bits"][0]);
  EXPECT_FALSE(read("alone.bin").empty());
  EXPECT_EQ(read("both.bin").size(), 2 * read("alone.bin").size());
}

TEST_F(Decoder, SeededSamplingFollowsItsSeed) {
  const std::string decode = "decode --steps 8 --sampling seeded --temperature 2 --seed ";
  const Json tokens = succeed(decode + "1")["tokens"];
  EXPECT_EQ(succeed(decode + "1")["tokens"], tokens);
  EXPECT_NE(succeed(decode + "2")["tokens"], tokens);
}

TEST_F(Decoder, BadInputGetsOneLineAndHarmsNoRun) {
  const Json stored = abba("tune --json --worker " + worker(small_engine())).json();
  const auto checkpoint = [&](const std::string& name, const Json& changes) {
    Json config = {{"architectures", {"LlamaForCausalLM"}},
                   {"model_type", "llama"},
                   {"hidden_size", 128},
                   {"intermediate_size", 256},
                   {"num_hidden_layers", 1},
                   {"num_attention_heads", 2},
                   {"num_key_value_heads", 2},
                   {"vocab_size", 256},
                   {"rms_norm_eps", 1e-6}};
    config.update(changes);
    std::filesystem::create_directory(folder_ / name);
    write(name + "/config.json", config.dump());
  };
  checkpoint("alien", {{"architectures", {"AlienForCausalLM"}}, {"model_type", "alien"}});
  checkpoint("huge", {{"hidden_size", 16384},
                      {"intermediate_size", 65536},
                      {"num_hidden_layers", 256},
                      {"num_attention_heads", 128}});
  checkpoint("cut", Json::object());
  write("cut/model.safetensors", std::string("\x40\0\0\0\0\0\0\0{\"model", 15));

  expect_refusal("tune --device cpu --model nonesuch", "nonesuch");
  expect_refusal("tune --device cpu --model alien/config.json", "lien");
  expect_refusal("tune --device cpu --model huge/config.json", "memory");
  expect_refusal("tune --device cpu --model cut", "model.safetensors");
  expect_refusal("tune --device cuda:99", "cuda:99");
  expect_refusal("tune --device tpu", "tpu");
  expect_refusal("tune --device cpu --batch 100000", "batch");
  expect_refusal("tune --db alien", "cannot use database");
  expect_refusal("decode --device cpu --context 16 --prompt-ids 99999999", "99999999");
  EXPECT_EQ(abba("show --json").json(), stored);
}

TEST_F(Decoder, APrefillsPassSizeGoesThroughATableAndItsArithmeticIsShown) {
  const std::string cell = " --device cpu --model gemma4-mini --phase prefill --context 8";
  const Outcome tuned = abba("tune --site pass --pin pass=tokens-1024 --budget 0.1" + cell);
  ASSERT_EQ(tuned.status, 0) << tuned.err;
  ASSERT_EQ(abba("dispatch --allow-dirty --output table.json").status, 0);
  const Json decoded = abba("decode --json --steps 1 --plan table.json" + cell).json();
  EXPECT_EQ(decoded["plan"]["pass"], "tokens-1024");
  EXPECT_GT(decoded["peak_fraction"], 0);
  EXPECT_GT(abba("show --json").json()["flop_rate"], 0);
}

TEST_F(Decoder, ABenchmarkIsRecordedWithItsCounters) {
  const std::string bench =
      "bench --device cpu --model bonsai-mini --json --benchmark_min_time=0.001 ";
  const Outcome outcome = abba(bench + "--benchmark_filter=ffn_down");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json row = outcome.json()["benchmarks"].at(0);
  EXPECT_THAT(row["name"], HasSubstr("ffn_down"));
  EXPECT_GT(row["seconds"], 0);
  EXPECT_FALSE(row["counters"].empty());
  EXPECT_TRUE(query("SELECT device FROM cells")[0]["device"].is_string());
  expect_refusal("bench --device cpu --model nonesuch", "nonesuch");
  expect_refusal(bench + "--benchmark_filter=nonesuch", "nonesuch");
  expect_refusal(bench + "--launch overlapped", "needs a GPU of sm_90");
  expect_refusal(bench + "--launch sideways", "sideways");
  expect_refusal(bench + "--context 99999999", "--context");
}

}  // namespace
}  // namespace abba::simulation
