#pragma once

// The catalogue, which the build writes from list/variants.cmake; and a way for a program to make
// variants of its own in C++.

#include <type_traits>

#include "variants/fingerprint.hpp"
#include "variants/registry.hpp"

namespace abba {

// The variants of some source files, named with spaces between. They share a back end, an order of
// weights, and a test of the calls that its kernels can run at all.
template <class Arguments>
class Family {
 public:
  using Applies = std::function<bool(const Arguments&, const Capabilities&)>;

  Family(std::vector<Variant>& variants, std::string_view source, Applies applies = {},
         Order order = Order::canonical)
      : variants_(variants), source_(source), applies_(std::move(applies)), order_(order) {}

  Family& add(const std::string& name, const std::string& numerics,
              void (*kernel)(const Arguments&, Queue), const Applies& applies = {}) {
    return push(name, numerics, {}, kernel, applies);
  }

  Family& add(const std::string& name, const std::string& numerics,
              void (*kernel)(const Arguments&, Queue, int), const std::string& parameter, int value,
              const Applies& applies = {}) {
    const auto run = [=](const Arguments& call, Queue queue) { kernel(call, queue, value); };
    return push(name, numerics, {{parameter, value}}, run, applies);
  }

 private:
  Family& push(const std::string& name, const std::string& numerics,
               const std::map<std::string, int>& parameters,
               const std::function<void(const Arguments&, Queue)>& run, const Applies& applies) {
    const Backend backend = source_.ends_with(".cu") ? Backend::cuda : Backend::cpu;
    variants_.push_back(
        {.name = name,
         .backend = backend,
         .numerics = numerics,
         .parameters = parameters,
         .fingerprint = fingerprint_of(source_, name, parameters),
         .order = order_,
         .chained = source_.starts_with("chain/"),
         .applies =
             [backend, applies, family = applies_](const Call& call, const Capabilities& device) {
               const auto* arguments = std::get_if<Arguments>(&call);
               return arguments != nullptr && device.backend == backend &&
                      (!family || family(*arguments, device)) &&
                      (!applies || applies(*arguments, device));
             },
         .run = [run](const Call& call, Queue queue) { run(std::get<Arguments>(call), queue); }});
    return *this;
  }

  std::vector<Variant>& variants_;
  std::string_view source_;
  Applies applies_;
  Order order_;
};

std::vector<Variant> make_catalogue();

}  // namespace abba
