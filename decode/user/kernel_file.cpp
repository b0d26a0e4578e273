#include "decode/user/kernel_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "kernels/common/require.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace abba::decode {
namespace {

namespace fs = std::filesystem;
using base::ConfigValue;

constexpr size_t kMostSourceBytes = size_t{4} << 20;
constexpr size_t kMostIncludes = 1000, kMostIncludeDepth = 64;
constexpr size_t kMostParameters = 32, kMostValues = 1000;

const ConfigValue::Words kOrders = {"canonical", "block_major", "tiles", "panels"};  // as in Order

bool is_word_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

// Without a byte-order mark, and with \n for every line's end.
std::string read_source(const fs::path& path) {
  std::string raw;
  try {
    raw = base::read_text_file(path, kMostSourceBytes);
  } catch (const std::invalid_argument& error) {
    refuse(path.string() + ":", error.what());
  }
  require(raw.find('\0') == raw.npos, path.string(), "has null bytes; save it as UTF-8");
  std::string text;
  for (size_t i = raw.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < raw.size(); ++i) {
    if (raw[i] != '\r' || raw[i + 1] != '\n') text += raw[i] == '\r' ? '\n' : raw[i];
  }
  return text;
}

// "include" and what follows it, of a line such as `# include "a.h"`.
std::string_view directive_of(std::string_view line) {
  const size_t hash = line.find_first_not_of(" \t");
  if (hash == line.npos || line[hash] != '#') return {};
  return line.substr(std::min(line.find_first_not_of(" \t", hash + 1), line.size()));
}

bool ends_in_comment(std::string_view line, bool in_comment) {
  for (size_t at = 0; at + 1 < line.size(); ++at) {
    const std::string_view pair = line.substr(at, 2);
    if (!in_comment && pair == "//") break;
    if (pair != (in_comment ? "*/" : "/*")) continue;
    in_comment = !in_comment;
    ++at;
  }
  return in_comment;
}

// Puts each file that is included in quotes, and found, in place of its line. So the text that is
// hashed and stored is all that is compiled.
class Inliner {
 public:
  explicit Inliner(fs::path folder) : folder_(std::move(folder)) {}

  std::string expand(const fs::path& path, const std::string& text) {
    std::string label = path.lexically_normal().string();
    std::ranges::replace_if(
        label, [](unsigned char letter) { return letter < ' ' || letter == '"' || letter == '\\'; },
        '_');
    require(open_.size() < kMostIncludeDepth && ++count_ <= kMostIncludes, label,
            "is included too deeply, or too often");
    open_.push_back(fs::canonical(folder_ / path));
    std::string out = fmt::format("#line 1 \"{}\"\n", label);
    std::istringstream lines(text);
    bool in_comment = false, once = false, inlined = false;
    int number = 1;
    for (std::string line; std::getline(lines, line);) {
      const std::string_view directive = in_comment ? "" : directive_of(line);
      in_comment = ends_in_comment(line, in_comment);
      const std::string resume = fmt::format("#line {} \"{}\"\n", ++number, label);
      if (const auto included = file_in(directive, path.parent_path())) {
        const bool circular = std::ranges::count(open_, fs::canonical(folder_ / *included)) > 0;
        out += (circular ? "" : expand(*included, read_source(folder_ / *included))) + resume;
        inlined = true;
      } else if (directive.starts_with("pragma once")) {
        once = true;
        out += '\n';
      } else {
        out += line + '\n';
        // A group that is skipped takes its #line with it.
        const bool ends_group = directive.starts_with("el") || directive.starts_with("endif");
        if (inlined && ends_group && !in_comment && !line.ends_with('\\')) out += resume;
      }
      require(out.size() <= kMostSourceBytes, label, "is larger than 4 MiB with its includes");
    }
    const size_t guard = guards_.try_emplace(open_.back(), guards_.size()).first->second;
    open_.pop_back();
    return once ? fmt::format("#ifndef ABBA_ONCE_{0}\n#define ABBA_ONCE_{0}\n{1}#endif\n", guard,
                              out)
                : out;
  }

 private:
  [[nodiscard]] std::optional<fs::path> file_in(std::string_view directive,
                                                const fs::path& beside) const {
    const size_t open = directive.find_first_of("\"<");
    const size_t close = directive.find('"', open + 1);
    if (!directive.starts_with("include") || close == directive.npos || directive[open] != '"') {
      return std::nullopt;
    }
    const fs::path path = beside / directive.substr(open + 1, close - open - 1);
    std::error_code error;
    return fs::is_regular_file(folder_ / path, error) ? std::optional(path) : std::nullopt;
  }

  fs::path folder_;
  std::vector<fs::path> open_;
  std::map<fs::path, size_t> guards_;
  size_t count_ = 0;
};

// From the declaration's opening brace to the end of its comment.
std::pair<size_t, size_t> declaration_in(const std::string& text, const fs::path& path) {
  constexpr const char* kSpace = " \t\n";
  for (size_t at = text.find("/*"); at != text.npos; at = text.find("/*", at + 2)) {
    const size_t word = text.find_first_not_of(kSpace, at + 2);
    if (word == text.npos || text.compare(word, 4, "abba") != 0) continue;
    const size_t brace = text.find_first_not_of(kSpace, word + 4);
    const size_t end = text.find("*/", brace);
    if (end != text.npos && text[brace] == '{') return {brace, end};
  }
  refuse(path.string(), "has no /* abba { ... } */ comment; `abba kernel new` writes one");
}

std::string only_line_ends(std::string text) {
  std::erase_if(text, [](char letter) { return letter != '\n'; });
  return text;
}

tuner::Parameter parameter_of(const ConfigValue& typed) {
  tuner::Parameter parameter{typed.key()};
  if (!std::ranges::all_of(parameter.name, is_word_letter) ||
      std::isalpha(static_cast<unsigned char>(parameter.name[0])) == 0) {
    typed.refuse("needs a name of letters, digits and _");
  }
  for (const ConfigValue& item : typed.items()) {
    const int64_t value =
        item.json().is_boolean() ? int64_t{item.flag()} : item.count(-INT32_MAX, INT32_MAX);
    if (std::ranges::count(parameter.values, base::Json(value)) > 0) {
      item.refuse("repeats an earlier value");
    }
    parameter.values.emplace_back(value);
    parameter.spellings.push_back(std::to_string(value));
    if (parameter.values.size() > kMostValues) break;
  }
  if (parameter.values.empty() || parameter.values.size() > kMostValues) {
    typed.refuse(fmt::format("takes a list of 1 to {} whole numbers", kMostValues));
  }
  return parameter;
}

// True of a list that was left out.
bool lists(const ConfigValue& list, const std::string& word) {
  return !list || std::ranges::count(list.items(), word, &ConfigValue::text) > 0;
}

std::string encoding_of(const Call& call) {
  for (const user::Field& field : user::fields_of(call)) {
    if (field.kind == user::Field::Kind::format) return field.value;
  }
  return {};
}

}  // namespace

std::string hash_of_text(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Backend backend_of_file(const fs::path& path) {
  if (path.extension() == ".cu") return Backend::cuda;
  require(std::set<fs::path>{".cpp", ".cc", ".cxx"}.contains(path.extension()), path.string(),
          "must end in .cu for a GPU, or in .cpp for the CPU");
  return Backend::cpu;
}

std::string kernel_name_of(const fs::path& path) {
  std::string name = path.stem();
  std::ranges::replace_if(
      name, [](char letter) { return !is_word_letter(letter) && letter != '-' && letter != '.'; },
      '_');
  return name;
}

KernelFile::KernelFile(const fs::path& path)
    : name(kernel_name_of(path)),
      backend(backend_of_file(path)),
      declared_(base::parse_config("{}", path)) {
  std::string text = read_source(path);
  const auto [first, end] = declaration_in(text, path);
  const std::string declaration = text.substr(first, end - first);
  declared_ = base::parse_config(only_line_ends(text.substr(0, first)) + declaration, path);
  declared_.allow_keys({"operation", "model", "sites", "encodings", "parameters", "constraints",
                        "order", "numerics"});
  declared_["operation"].text();
  if (declared_["model"]) model = declared_["model"].text();
  if (declared_["order"]) order = declared_["order"].choice(kOrders);
  ConfigValue::Words encodings;
  for (const Descriptor& format : descriptors()) encodings.emplace_back(format.name);
  for (const ConfigValue& encoding : declared_["encodings"].items()) encoding.choice(encodings);
  for (const ConfigValue& parameter : declared_["parameters"].members()) {
    parameters_.push_back(parameter_of(parameter));
  }
  if (parameters_.size() > kMostParameters) {
    declared_["parameters"].refuse(fmt::format("are more than {}", kMostParameters));
  }

  const fs::path folder = fs::absolute(path).parent_path();
  source = Inliner(folder).expand(path.filename(), text);
  text.replace(first, declaration.size(), only_line_ends(declaration));
  code = Inliner(folder).expand(path.filename(), text);
  code_hash = hash_of_text(code + order);
}

bool KernelFile::is_for(const std::string& site, const Call& call) const {
  return declared_["operation"].text() == signature_of(call).operation &&
         lists(declared_["sites"], site) && lists(declared_["encodings"], encoding_of(call));
}

std::vector<KernelFile::Combination> KernelFile::combinations(const Call& call) const {
  if (order != kOrders.front() && encoding_of(call).empty()) {
    declared_["order"].refuse("is only for an operation that reads a matrix of weights");
  }
  // To the constraints, a shape's constant is a parameter with one value.
  std::vector<tuner::Parameter> all;
  for (const user::Field& field : user::fields_of(call)) {
    if (field.kind == user::Field::Kind::argument) continue;
    if (const ConfigValue same = declared_["parameters"][field.name]) {
      same.refuse("has the name of one of the operation's constants");
    }
    if (field.kind != user::Field::Kind::constant) continue;
    all.push_back({field.name, {base::Json(std::stoi(field.value))}, {field.value}});
  }
  const size_t constants = all.size();
  all.insert(all.end(), parameters_.begin(), parameters_.end());
  const auto allowed = tuner::possible_combinations(all, declared_);
  if (allowed.size() > kMostKernelVariants) {
    declared_["parameters"].refuse(fmt::format(
        "give more than {} combinations; drop values, or add constraints", kMostKernelVariants));
  }

  const auto weights = static_cast<Order>(std::ranges::find(kOrders, order) - kOrders.begin());
  std::vector<Combination> found;
  for (const tuner::Combination& indices : allowed) {
    auto& [identity, parameters] = found.emplace_back();
    identity = {name, declared_["numerics"] ? declared_["numerics"].text() : "", backend, weights,
                code_hash};
    for (size_t i = constants; i < all.size(); ++i) {
      const std::string& value = all[i].spellings[indices[i]];
      parameters[all[i].name] = std::stoi(value);
      identity.name += fmt::format("{}{}={}", i == constants ? ':' : ',', all[i].name, value);
      const std::string placeholder = '{' + all[i].name + '}';
      for (size_t at = 0; (at = identity.numerics.find(placeholder)) != std::string::npos;) {
        identity.numerics.replace(at, placeholder.size(), value);
      }
    }
    if (!std::ranges::all_of(identity.numerics, [](char letter) {
          return is_word_letter(letter) || letter == '-' || letter == '.';
        })) {
      declared_["numerics"].refuse("takes letters, digits, - . _ and parameters in braces");
    }
    if (identity.numerics.empty()) identity.numerics = identity.name;
  }
  return found;
}

}  // namespace abba::decode
