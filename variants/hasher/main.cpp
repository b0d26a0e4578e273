// A step of the build: hashes the machine code of each kernel function, for the fingerprints.
//
//   abba_hasher OUTPUT cubins|ptx HOST_SOURCES OBJECT...
//
// A function's hash covers its section, all the code and constants that it reaches in the kernels'
// objects, and the GPU code of the kernels that it launches. No symbol's name and no place in a
// file enters it, so neither a comment nor the function's neighbours change it. The host's checks,
// which HOST_SOURCES compile into one unit, count by their names alone.

#include <cxxabi.h>

#include <deque>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>

#include "kernels/common/random.hpp"
#include "variants/hasher/elf_file.hpp"

namespace abba::hasher {
namespace {

struct Hash {
  uint64_t value = 0;

  void add(uint64_t number) { value = random_bits(value, number); }
  void add(std::string_view bytes) {
    add(bytes.size());
    for (const unsigned char byte : bytes) add(byte);
  }
};

// `symbol` ends in a NUL. The result is empty if it is no C++ name.
std::string demangled(std::string_view symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.data(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : "";
}

// A cubin has sections such as .text.KERNEL for each kernel, and tables that they all share.
void hash_kernels(const ElfFile& cubin, std::map<std::string, Hash>& kernels) {
  Hash tables;
  for (size_t i = 0; i < cubin.sections.size(); ++i) {
    const std::string_view name = cubin.section_name(i);
    if (name == ".nv.constant3" || name == ".nv.global.init") tables.add(cubin.bytes(i));
  }
  for (size_t i = 0; i < cubin.sections.size(); ++i) {
    const std::string_view name = cubin.section_name(i);
    for (const std::string_view prefix : {".text.", ".nv.constant2.", ".nv.shared."}) {
      if (!name.starts_with(prefix) || name.substr(prefix.size()).find("_Z") != 0) continue;
      Hash& hash = kernels[demangled(name.substr(prefix.size()))];
      hash.add(tables.value);
      hash.add(cubin.sections[i].sh_size);
      if (prefix != ".nv.shared.") hash.add(cubin.bytes(i));
    }
  }
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

struct Object {
  // With `by_ptx`, some architecture has no cubin, and each kernel stands for all of its file's.
  Object(const std::string& path, bool by_ptx) : image(read_file(path)), elf(image) {
    const size_t first = path.rfind(".dir/") + 5;
    source = path.substr(first, path.size() - first - 2);
    if (source.starts_with("./")) source.erase(0, 2);

    std::map<std::string, Hash> kernels;
    for (size_t i = 0; i < elf.sections.size(); ++i) {
      if (elf.section_name(i) != ".nv_fatbin") continue;
      const std::string_view fatbin = elf.bytes(i);
      for (size_t at = fatbin.find(kElfMagic); at != std::string_view::npos && !by_ptx;
           at = fatbin.find(kElfMagic, at + 1)) {
        hash_kernels(ElfFile(fatbin.substr(at)), kernels);
      }
      if (kernels.empty()) whole_gpu_code.add(fatbin);
    }
    // The host launches a kernel by the address of a stub, which has the kernel's name but may
    // be mangled as static.
    for (const Elf64_Sym& symbol : elf.symbols) {
      if (auto kernel = kernels.extract(demangled(elf.name_of(symbol)))) {
        stubs[symbol.st_shndx] = kernel.mapped();
      }
    }
    if (!kernels.empty()) {
      throw std::runtime_error(source + " has no stub for " + kernels.begin()->first);
    }
  }

  [[nodiscard]] bool is_host_unit() const { return source.starts_with("Unity/"); }

  std::string image;
  ElfFile elf;
  std::string source;            // its path under kernels/
  std::map<size_t, Hash> stubs;  // by section
  Hash whole_gpu_code;           // where the kernels' own is not known
};

struct Definition {
  const Object* object;
  Elf64_Sym symbol;
};
using Globals = std::map<std::string_view, Definition>;

// Walks the sections that some functions reach, and numbers them as it meets them.
class Closure {
 public:
  explicit Closure(const Globals& globals) : globals_(globals) {}

  [[nodiscard]] uint64_t hash() const { return hash_.value; }

  void add_section(const Object& object, size_t section) {
    const auto [place, is_new] = met_.try_emplace({&object, section}, met_.size());
    hash_.add(place->second);
    if (!is_new) return;
    hash_.add(object.elf.sections[section].sh_size);
    hash_.add(object.elf.bytes(section));
    hash_.add(object.stubs.contains(section) ? object.stubs.at(section).value
                                             : object.whole_gpu_code.value);
    for (const Elf64_Rela& relocation : object.elf.relocations[section]) {
      hash_.add(relocation.r_offset);
      hash_.add(ELF64_R_TYPE(relocation.r_info));
      add_target(object, object.elf.symbols.at(ELF64_R_SYM(relocation.r_info)),
                 relocation.r_addend);
    }
  }

 private:
  void add_target(const Object& object, const Elf64_Sym& symbol, int64_t addend) {
    if (!object.elf.defines(symbol)) {
      const auto global = globals_.find(object.elf.name_of(symbol));
      if (global == globals_.end()) return hash_.add(object.elf.name_of(symbol));
      return add_target(*global->second.object, global->second.symbol, addend);
    }
    const Elf64_Shdr& section = object.elf.sections[symbol.st_shndx];
    if ((section.sh_flags & SHF_MERGE) == 0) {
      hash_.add(symbol.st_value + addend);
      return add_section(object, symbol.st_shndx);
    }
    // A pool of constants or strings is shared by the whole file, so only the one entry counts.
    const bool by_offset = ELF64_ST_TYPE(symbol.st_info) == STT_SECTION;
    const std::string_view rest =
        object.elf.bytes(symbol.st_shndx).substr(by_offset ? addend : symbol.st_value);
    hash_.add(by_offset ? 0 : addend);
    hash_.add(rest.substr(
        0, (section.sh_flags & SHF_STRINGS) != 0 ? rest.find('\0') : section.sh_entsize));
  }

  const Globals& globals_;
  std::map<std::pair<const Object*, size_t>, size_t> met_;
  Hash hash_;
};

// "cuda::tiled_direct<3>" for `void abba::cuda::tiled_direct<(abba::Encoding)3>(..., Queue, ...)`,
// "cpu::norm_tree" for a plain function, and nothing for what is no kernel.
std::string kernel_name(std::string_view symbol) {
  std::string name = demangled(symbol);
  if (name.find(", abba::Queue") == std::string::npos) return "";
  constexpr std::string_view kCast = "(abba::Encoding)";
  if (const size_t at = name.find(kCast); at != std::string::npos) name.erase(at, kCast.size());
  if (name.starts_with("void ")) name.erase(0, 5);
  name.resize(std::min(name.size(), name.find('(')));
  const bool ours = name.starts_with("abba::cpu::") || name.starts_with("abba::cuda::");
  return ours && name.find_first_of(": ", 12) == std::string::npos && !name.ends_with('<')
             ? name.substr(6)
             : "";
}

bool is_public_function(const Object& object, const Elf64_Sym& symbol) {
  return object.elf.defines(symbol) && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
         ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
}

// As the initializer of a map from kernels, and from whole source files, to their hashes.
std::string hashes_of(const std::deque<Object>& objects, const std::string& host_sources) {
  Globals globals;
  for (const Object& object : objects) {
    for (const Elf64_Sym& symbol : object.elf.symbols) {
      if (!object.is_host_unit() && object.elf.defines(symbol) &&
          ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
        globals.emplace(object.elf.name_of(symbol), Definition{&object, symbol});
      }
    }
  }
  std::map<std::string, Hash> hashes;
  for (const Object& object : objects) {
    Closure file(globals);
    for (const Elf64_Sym& symbol : object.elf.symbols) {
      if (!is_public_function(object, symbol)) continue;
      file.add_section(object, symbol.st_shndx);
      const std::string name = kernel_name(object.elf.name_of(symbol));
      if (name.empty()) continue;
      Closure function(globals);
      function.add_section(object, symbol.st_shndx);
      hashes[name].add(function.hash());
    }
    std::istringstream sources(object.is_host_unit() ? host_sources : object.source);
    for (std::string source; sources >> source;) hashes[source].add(file.hash());
  }
  std::ostringstream text;
  for (const auto& [name, hash] : hashes) {
    text << "    {\"" << name << "\", 0x" << std::hex << hash.value << "},\n";
  }
  return text.str();
}

}  // namespace
}  // namespace abba::hasher

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("needs OUTPUT cubins|ptx HOST_SOURCES OBJECT...");
  std::deque<abba::hasher::Object> objects;
  for (int i = 4; i < argc; ++i) objects.emplace_back(argv[i], argv[2] == std::string_view("ptx"));
  const std::string hashes = hashes_of(objects, argv[3]);
  if (!(std::ofstream(argv[1]) << hashes << std::flush)) throw std::runtime_error("cannot write");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "abba_hasher: " << error.what() << '\n';
  return 1;
}
