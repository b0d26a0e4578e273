#pragma once

// A view of a 64-bit ELF image: one of the build's own object files, or a cubin inside one.

#include <elf.h>

#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace abba::hasher {

inline constexpr std::string_view kElfMagic{ELFMAG "\2", SELFMAG + 1};

class ElfFile {
 public:
  // `image` may go on past the file's end.
  explicit ElfFile(std::string_view image) : image_(image) {
    if (!image.starts_with(kElfMagic)) throw std::runtime_error("not a 64-bit ELF file");
    const auto header = records<Elf64_Ehdr>(image.substr(0, sizeof(Elf64_Ehdr))).at(0);
    sections =
        records<Elf64_Shdr>(image.substr(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    section_names_ = bytes(header.e_shstrndx);
    relocations.resize(sections.size());
    for (size_t i = 0; i < sections.size(); ++i) {
      if (sections[i].sh_type == SHT_SYMTAB) {
        symbols = records<Elf64_Sym>(bytes(i));
        symbol_names_ = bytes(sections[i].sh_link);
      } else if (sections[i].sh_type == SHT_RELA) {
        relocations.at(sections[i].sh_info) = records<Elf64_Rela>(bytes(i));
      }
    }
  }

  // Empty for a section that takes no room in the file.
  [[nodiscard]] std::string_view bytes(size_t section) const {
    const Elf64_Shdr& header = sections.at(section);
    return header.sh_type == SHT_NOBITS ? "" : image_.substr(header.sh_offset, header.sh_size);
  }
  [[nodiscard]] std::string_view section_name(size_t section) const {
    return section_names_.substr(sections.at(section).sh_name).data();
  }
  // It ends in a NUL.
  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const {
    return symbol_names_.substr(symbol.st_name).data();
  }
  [[nodiscard]] bool defines(const Elf64_Sym& symbol) const {
    return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < sections.size();
  }

  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols;
  std::vector<std::vector<Elf64_Rela>> relocations;  // of each section

 private:
  template <class Record>
  static std::vector<Record> records(std::string_view bytes) {
    std::vector<Record> all(bytes.size() / sizeof(Record));
    bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof(Record));
    return all;
  }

  std::string_view image_;
  std::string_view section_names_;
  std::string_view symbol_names_;
};

}  // namespace abba::hasher
