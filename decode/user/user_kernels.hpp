#pragma once

// The kernels of --kernel, as variants of a model's sites (docs/your-kernel.md).

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "variants/registry.hpp"

namespace abba::decode {

class UserKernels {
 public:
  // Reads the files. Refusals are std::invalid_argument.
  explicit UserKernels(const std::vector<std::string>& paths);
  ~UserKernels();

  // What stands for "auto", and for a model that a command leaves out. The second may be empty.
  [[nodiscard]] std::string device_for(const std::string& named) const;
  [[nodiscard]] std::string model() const;

  // The variants that can run all the `calls` of a site. variants_for() finds them from now on,
  // and they must not be run once this object has ended.
  std::vector<const Variant*> offer(Device& device, const std::string& site,
                                    const std::vector<Call>& calls);
  [[nodiscard]] bool owns(const Variant& variant) const;

  // These do nothing for a variant that offer() did not give for the site.

  // Compiles and loads it, or throws std::invalid_argument.
  void load(const std::string& site, const std::string& variant);

  struct Verdict {
    double tolerance_used = 0;
    std::string failure;
  };
  Verdict check(const std::string& site, const std::string& variant);

  // For the environment: each source, and what a production build needs besides.
  [[nodiscard]] std::map<std::string, std::string> records() const;

 private:
  class Kernel;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace abba::decode
