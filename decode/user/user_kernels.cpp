#include "decode/user/user_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "decode/user/compiler.hpp"
#include "decode/user/kernel_file.hpp"
#include "decode/user/prelude.hpp"
#include "kernels/common/require.hpp"
#include "variants/checks/strict.hpp"
#include "variants/table/kernel_names.hpp"

namespace abba::decode {
namespace {

// A search of a larger space looks at too few of its combinations to compile them all.
constexpr size_t kMostToCompileAhead = 512;

}  // namespace

class UserKernels::Kernel {
 public:
  explicit Kernel(const std::string& path) : file(path), path_(path) {}

  std::vector<const Variant*> offer(Device& device, const std::string& site,
                                    const std::vector<Call>& calls) {
    if (!file.is_for(site, calls.front())) return {};
    open(device);
    std::map<std::string, size_t> shapes_served;
    std::vector<const Variant*> offered;
    sites_[site].clear();
    for (const Call& call : calls) {
      const uint64_t key = user::Arguments(call).shape();
      Shape& shape = shapes_[key];
      shape.call = call;
      shape.prelude = prelude_of(call);
      shape.check.reset();
      sites_[site].push_back(key);
      for (const KernelFile::Combination& combination : file.combinations(call)) {
        const std::string& name = combination.identity.name;
        shape.instances.try_emplace(name);
        if (++shapes_served[name] == calls.size()) offered.push_back(&variant_for(combination));
      }
    }
    return offered;
  }

  [[nodiscard]] bool owns(const Variant& variant) const {
    const auto found = variants_.find(variant.name);
    return found != variants_.end() && found->second == &variant;
  }

  [[nodiscard]] bool serves(const std::string& site, const std::string& variant) const {
    return sites_.contains(site) && variants_.contains(variant);
  }

  void load(const std::string& site, const std::string& variant) {
    for (const uint64_t key : sites_.at(site)) program_of(shapes_.at(key), variant);
  }

  Verdict check(const std::string& site, const std::string& variant) {
    checks::Finding all;
    for (const uint64_t key : sites_.at(site)) {
      Shape& shape = shapes_.at(key);
      std::optional<checks::Finding>& finding = shape.instances.at(variant).finding;
      if (!shape.check) shape.check.emplace(*device_, shape.call);
      if (!finding)
        finding = shape.check->check(*variants_.at(variant), program_of(shape, variant));
      all.merge(*finding);
    }
    return {all.used, all.failure};
  }

  [[nodiscard]] std::string build_record() const {
    base::Json record = {
        {"code_hash", file.code_hash}, {"order", file.order}, {"architecture", architecture_}};
    for (const auto& [site, keys] : sites_) {
      for (const uint64_t key : keys) {
        record["preludes"][site][fmt::format("{:016x}", key)] = shapes_.at(key).prelude;
      }
    }
    return base::to_text(record);
  }

  const KernelFile file;

 private:
  struct Instance {
    std::unique_ptr<user::Program> program;
    std::optional<checks::Finding> finding;
  };
  struct Shape {
    Call call;
    std::string prelude;
    std::map<std::string, Instance> instances;  // of the variants that the constraints allow
    std::optional<checks::StrictCheck> check;
  };

  void open(Device& device) {
    require(device.capabilities().backend == file.backend, path_,
            file.backend == Backend::cpu ? "is for the CPU, so use --device cpu" : "needs a GPU");
    device_ = &device;
#ifdef ABBA_HAS_CUDA
    if (file.backend == Backend::cuda) architecture_ = user::cuda_architecture();
#endif
    if (!compiler_) compiler_.emplace(architecture_);
  }

  const Variant& variant_for(const KernelFile::Combination& combination) {
    const std::string& name = combination.identity.name;
    if (variants_.contains(name)) return *variants_.at(name);
    const auto serves = [this, name](uint64_t key) {
      return shapes_.contains(key) && shapes_.at(key).instances.contains(name);
    };
    // The last program is remembered, so that a timed call does not search for it by name.
    auto program = [this, name, last_key = uint64_t{0},
                    last = static_cast<const user::Program*>(nullptr)](
                       uint64_t key) mutable -> const user::Program& {
      if (last == nullptr || key != last_key) last = &program_of(shapes_.at(key), name);
      last_key = key;
      return *last;
    };
    Variant variant = user::variant_of(combination.identity, serves, program);
    variant.parameters = combination.parameters;
    return *(variants_[name] = &add_variant(std::move(variant)));
  }

  // A second variant that needs compiling shows that the space is being searched.
  const user::Program& program_of(Shape& shape, const std::string& variant) {
    std::unique_ptr<user::Program>& program = shape.instances.at(variant).program;
    if (program != nullptr) return *program;
    const auto text_of = [&](const std::string& name) {
      return shape.prelude + table::parameter_definitions(name) + file.code;
    };
    if (KernelCompiler& compiler = compiler_.value(); !compiler.is_compiled(text_of(variant))) {
      std::vector<std::string> names{variant};
      if (!first_compiled_.empty() && first_compiled_ != variant &&
          shape.instances.size() <= kMostToCompileAhead) {
        for (const auto& [name, instance] : shape.instances) {
          if (name != variant) names.push_back(name);
        }
      }
      if (first_compiled_.empty()) first_compiled_ = variant;
      compiler.compile(names.size(), [&](size_t i) { return text_of(names[i]); });
    }
    program = compiler_.value().load(text_of(variant));
    return *program;
  }

  std::string path_;
  Device* device_ = nullptr;
  std::string architecture_;
  std::optional<KernelCompiler> compiler_;
  std::string first_compiled_;
  std::map<uint64_t, Shape> shapes_;
  std::map<std::string, std::vector<uint64_t>> sites_;
  std::map<std::string, const Variant*> variants_;
};

UserKernels::UserKernels(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    auto kernel = std::make_unique<Kernel>(path);
    const std::string& name = kernel->file.name;
    const auto is_namesake = [&](const auto& other) { return other->file.name == name; };
    require(std::ranges::none_of(kernels_, is_namesake) &&
                std::ranges::count(all_variants(), name, &Variant::name) == 0,
            path, "has the name of another kernel or variant, " + name + "; rename it");
    kernels_.push_back(std::move(kernel));
  }
}

UserKernels::~UserKernels() = default;

std::string UserKernels::device_for(const std::string& named) const {
  if (named != "auto" || kernels_.empty()) return named;
  return kernels_.front()->file.backend == Backend::cpu ? "cpu" : "cuda:0";
}

std::string UserKernels::model() const {
  return kernels_.empty() ? "" : kernels_.front()->file.model;
}

std::vector<const Variant*> UserKernels::offer(Device& device, const std::string& site,
                                               const std::vector<Call>& calls) {
  std::vector<const Variant*> offered;
  for (const auto& kernel : kernels_) {
    std::ranges::copy(kernel->offer(device, site, calls), std::back_inserter(offered));
  }
  return offered;
}

bool UserKernels::owns(const Variant& variant) const {
  return std::ranges::any_of(kernels_, [&](const auto& kernel) { return kernel->owns(variant); });
}

void UserKernels::load(const std::string& site, const std::string& variant) {
  for (const auto& kernel : kernels_) {
    if (kernel->serves(site, variant)) kernel->load(site, variant);
  }
}

UserKernels::Verdict UserKernels::check(const std::string& site, const std::string& variant) {
  for (const auto& kernel : kernels_) {
    if (kernel->serves(site, variant)) return kernel->check(site, variant);
  }
  return {};
}

std::map<std::string, std::string> UserKernels::records() const {
  std::map<std::string, std::string> records;
  for (const auto& kernel : kernels_) {
    records[table::kSourceKey + kernel->file.name] = kernel->file.source;
    records[table::kBuildKey + kernel->file.name] = kernel->build_record();
  }
  return records;
}

}  // namespace abba::decode
