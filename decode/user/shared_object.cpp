#include "decode/user/shared_object.hpp"

#include <dlfcn.h>
#include <link.h>

#include "variants/hasher/elf_file.hpp"
#include "variants/user/arguments.hpp"

namespace abba::decode {
namespace {

// OpenMP's threads are the only ones that a call is sure to wait for.
std::string thread_starter_in(std::string_view image) {
  const hasher::ElfFile elf(image);
  for (const Elf64_Sym& symbol : elf.symbols) {
    const std::string_view name = elf.name_of(symbol).substr(0, elf.name_of(symbol).find('@'));
    if (elf.defines(symbol)) continue;
    if (name.starts_with("_ZNSt6thread15_M_start_thread")) return "std::thread";
    for (const char* starter : {"pthread_create", "thrd_create", "clone", "fork", "vfork",
                                "posix_spawn", "posix_spawnp", "timer_create"}) {
      if (name == starter) return starter;
    }
  }
  return {};
}

class SharedObject final : public user::Program {
 public:
  // It is never closed, since OpenMP's threads may outlast it.
  SharedObject(const std::filesystem::path& path, std::string_view image)
      : path_(path), starter_(thread_starter_in(image)) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library == nullptr ? nullptr : dlsym(library, "abba_kernel");
    if (entry == nullptr) throw std::invalid_argument(std::string("does not load: ") + dlerror());
    function_ = reinterpret_cast<void (*)(const void*)>(entry);
  }

  void run(const user::Arguments& arguments, Queue) const override { function_(arguments.data()); }

  // Its writable segments, and the calling thread's own variables.
  [[nodiscard]] std::string static_memory() const override {
    std::pair<std::string, std::string> path_and_bytes{path_, ""};
    dl_iterate_phdr(
        [](dl_phdr_info* object, size_t, void* state) {
          auto& [path, bytes] = *static_cast<decltype(path_and_bytes)*>(state);
          if (object->dlpi_name != path) return 0;
          for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) {
              bytes.append(start, segment.p_memsz);
            } else if (segment.p_type == PT_TLS && object->dlpi_tls_data != nullptr) {
              bytes.append(static_cast<const char*>(object->dlpi_tls_data), segment.p_memsz);
            }
          }
          return 1;
        },
        &path_and_bytes);
    return path_and_bytes.second;
  }

  [[nodiscard]] std::string stray_work() const override {
    return starter_.empty() ? "" : "it calls " + starter_ + ", where only OpenMP is awaited";
  }

 private:
  std::string path_;
  std::string starter_;
  void (*function_)(const void*) = nullptr;
};

}  // namespace

std::unique_ptr<user::Program> load_shared_object(const std::filesystem::path& path,
                                                  std::string_view image) {
  return std::make_unique<SharedObject>(path, image);
}

}  // namespace abba::decode
