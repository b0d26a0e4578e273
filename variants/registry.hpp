#pragma once

// Every variant of every operation, and where each applies. Tests, benchmarks, tuning and dispatch
// all read this one list.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/device/device.hpp"
#include "variants/call.hpp"

namespace abba {

struct Variant {
  std::string name;  // unique among those that apply to one call
  Backend backend = Backend::cpu;
  std::string numerics;  // variants of one class give the same bits for a call
  std::map<std::string, int> parameters;
  std::string fingerprint;         // of its own machine code, and the parameters
  Order order = Order::canonical;  // that a GEMV's weights must be in
  // A decode step may run such calls through a kernel of chain/ instead: consecutive ones as one,
  // or a DeltaNet with deferred updates.
  bool chained = false;

  // Like signature_of(), `applies` reads no memory, and it ignores the order of the weights.
  std::function<bool(const Call&, const Capabilities&)> applies;
  std::function<void(const Call&, Queue)> run;

  bool skipped_by_default = false;  // it loses everywhere, so a tune searches it only if asked
  int fewest_rows = 1, most_rows = kMaxRows;  // that it is for; it runs others too, slowly
};

// A kernel that reads weights has a variant of the same name for each encoding.
std::span<const Variant> all_variants();

// Makes one more variant known to variants_for(), for as long as the process lasts.
const Variant& add_variant(Variant variant);

// The variants that can run `call` on a device. There is at least one for any valid call.
std::vector<const Variant*> variants_for(const Call& call, const Capabilities& device);

// Whether `call` has the rows that `variant` is for. Where it has more or fewer than the default is
// for, the nearest of the default's stand in.
bool suits_rows(const Variant& variant, const Call& call, const Capabilities& device);

// Our best guess without tuning. Its numerics class does not depend on the number of rows.
const Variant& default_variant(const Call& call, const Capabilities& device);

// The first release's default, where today's is in another class; elsewhere, today's.
const Variant& former_default_variant(const Call& call, const Capabilities& device);

// The straightforward design, kept as a yardstick.
const Variant& plain_variant(const Call& call, const Capabilities& device);

}  // namespace abba
