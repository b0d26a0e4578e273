#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

double original_context(const Settings& config, const Settings& parameters) {
  constexpr std::string_view kKey = "original_max_position_embeddings";
  if (config.has(kKey)) return config.positive(kKey);
  if (parameters.has(kKey)) return parameters.positive(kKey);
  return config.positive("max_position_embeddings");
}

void read_llama3(const Settings& config, const Settings& parameters, Rope& rope) {
  rope.scaling = Rope::Scaling::llama3;
  rope.factor = parameters.positive("factor");
  rope.original_context = original_context(config, parameters);
  rope.slow_turns = parameters.positive("low_freq_factor");
  rope.fast_turns = parameters.positive("high_freq_factor");
}

// What YaRN and LongRoPE share.
void read_extension(const Settings& config, const Settings& parameters, Rope& rope) {
  rope.original_context = original_context(config, parameters);
  rope.factor = parameters.has("factor")
                    ? parameters.positive("factor")
                    : config.positive("max_position_embeddings") / rope.original_context;
  if (parameters.has("attention_factor")) rope.gain = parameters.positive("attention_factor");
}

void read_longrope(const Settings& config, const Settings& parameters, Rope& rope) {
  rope.scaling = Rope::Scaling::longrope;
  read_extension(config, parameters, rope);
  rope.short_factors = parameters.factors("short_factor");
  rope.long_factors = parameters.factors("long_factor");
}

void read_yarn(const Settings& config, const Settings& parameters, Rope& rope) {
  rope.scaling = Rope::Scaling::yarn;
  read_extension(config, parameters, rope);
  rope.slow_turns = parameters.positive("beta_slow", rope.slow_turns);
  rope.fast_turns = parameters.positive("beta_fast", rope.fast_turns);
  rope.whole_ramp = parameters.flag("truncate", true);
  if (!rope.gain && parameters.has("mscale") && parameters.has("mscale_all_dim")) {
    rope.gain = yarn_gain(rope.factor, parameters.positive("mscale")) /
                yarn_gain(rope.factor, parameters.positive("mscale_all_dim"));
  }
}

}  // namespace

Rope read_rope(const Settings& config, const Settings& parameters,
               std::optional<double> usual_fraction) {
  Rope rope;
  rope.theta = parameters.positive("rope_theta", config.positive("rope_theta", rope.theta));
  rope.fraction =
      parameters.positive("partial_rotary_factor",
                          config.positive("partial_rotary_factor", usual_fraction.value_or(1)));
  const std::string type = parameters.text("rope_type", parameters.text("type", "default"));
  if (type == "linear") {
    rope.factor = parameters.positive("factor");
  } else if (type == "proportional") {
    rope.scaling = Rope::Scaling::proportional;
    rope.factor = parameters.positive("factor", 1);
  } else if (type == "llama3") {
    read_llama3(config, parameters, rope);
  } else if (type == "longrope" || type == "su" ||
             (type == "yarn" && parameters.has("long_factor"))) {
    read_longrope(config, parameters, rope);  // the last two are its names in early Phi-3 files
  } else if (type == "yarn") {
    read_yarn(config, parameters, rope);
  } else if (type != "default") {
    parameters.decline("rope_type",
                       "is " + quote(type) +
                           "; abba supports default, linear, llama3, yarn, longrope and "
                           "proportional");
  }
  if (rope.fraction != 1 && !usual_fraction && rope.scaling != Rope::Scaling::proportional) {
    parameters.decline("partial_rotary_factor", "is set, but this architecture turns whole heads");
  }
  return rope;
}

Settings rope_parameters(const Settings& config) {
  Settings parameters = config.section("rope_scaling");
  if (parameters.keys().empty()) parameters = config.section("rope_parameters");
  parameters.forbid("full_attention", "RoPE parameters by kind of layer outside Gemma");
  return parameters;
}

}  // namespace abba::decode
