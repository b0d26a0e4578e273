// The users' kernels that a table names, with all that a production build needs to compile them.

#include "results/dispatch/tuned_cell.hpp"
#include "variants/table/kernel_names.hpp"

namespace abba::results {

void add_user_kernel(Json& kernels, const TunedCell& cell, const std::string& site,
                     const std::string& variant) {
  const std::string name = table::kernel_of(variant);
  if (!cell.environment.contains(table::kBuildKey + name)) return;
  const Json build = base::parse_json(cell.environment.at(table::kBuildKey + name));
  const Offer& offer = cell.sites.at(site).offers.at(variant);
  auto kernel = std::find_if(kernels.begin(), kernels.end(), [&](const Json& known) {
    return known["fingerprint"] == offer.fingerprint && known["numerics"] == offer.numerics &&
           known["architecture"] == build.at("architecture");
  });
  if (kernel == kernels.end()) {
    kernel =
        kernels.insert(kernel, Json{{"variant", variant},
                                    {"numerics", offer.numerics},
                                    {"fingerprint", offer.fingerprint},
                                    {"backend", cell.backend},
                                    {"architecture", build.at("architecture")},
                                    {"order", build.at("order")},
                                    {"code_hash", build.at("code_hash")},
                                    {"source", cell.environment.at(table::kSourceKey + name)}});
  }
  for (const auto& prelude : build.at("preludes").at(site).items()) {
    (*kernel)["preludes"][prelude.key()] =
        prelude.value().get<std::string>() + table::parameter_definitions(variant);
  }
}

}  // namespace abba::results
