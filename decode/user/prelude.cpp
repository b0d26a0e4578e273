#include "decode/user/prelude.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "decode/step/sites.hpp"
#include "decode/user/embedded.hpp"
#include "decode/user/kernel_file.hpp"
#include "variants/table/kernel_names.hpp"

namespace abba::decode {
namespace {

using Kind = user::Field::Kind;

// The one that gives the encoding its name.
std::string_view format_header_of(const std::string& encoding) {
  for (const auto& [path, text] : embedded_files()) {
    if (text.find("kName[] = \"" + encoding + '"') != text.npos) return path;
  }
  throw std::invalid_argument("no kernel can read " + encoding);
}

// It names the operations that it is for in its first line.
std::string_view template_of(const std::string& operation) {
  for (const auto& [path, text] : embedded_files()) {
    const size_t end = text.find('\n');
    const std::string operations = std::string(text.substr(0, end)) + ' ';
    if (path.ends_with(".in") && operations.find(' ' + operation + ' ') != operations.npos) {
      return text.substr(end + 1);
    }
  }
  throw std::invalid_argument("there is no kernel to start from for " + operation);
}

// Its pointers are not to be followed.
Call call_at(const std::string& site, const std::string& model) {
  std::vector<std::string> names;
  for (const Site& known : sites_of(*open_device("cpu"), load_model(model), {})) {
    if (known.name == site) return known.call;
    names.push_back(known.name);
  }
  refuse(model,
         fmt::format("has no kernel at '{}'; its sites are {}", site, fmt::join(names, ", ")));
}

std::string explanation_of(const Call& call) {
  std::string constants, arguments;
  for (const auto& [kind, name, value, meaning] : user::fields_of(call)) {
    const bool passed = kind == Kind::argument;
    std::string line = fmt::format(
        "//   {:<28} {}",
        passed ? fmt::format("{} {}", value, name) : fmt::format("{} = {}", name, value),
        kind == Kind::format ? fmt::format("see {}", format_header_of(value)) : meaning);
    line.erase(line.find_last_not_of(' ') + 1);
    (passed ? arguments : constants) += line + '\n';
  }
  return fmt::format(
      "// abba defines each parameter, and these for each site's shape:\n{}//\n// Arguments:\n{}",
      constants, arguments);
}

}  // namespace

std::string prelude_of(const Call& call) {
  std::string includes = "#include \"kernels/user/kernel.hpp\"\n", definitions, members;
  for (const auto& [kind, name, value, meaning] : user::fields_of(call)) {
    switch (kind) {
      case Kind::constant: definitions += table::definition_of(name, value); break;
      case Kind::type: definitions += fmt::format("using {} = {};\n", name, value); break;
      case Kind::format:
        includes += fmt::format("#include \"kernels/user/weights.hpp\"\n#include \"{}\"\n",
                                format_header_of(value));
        definitions += fmt::format("using {} = abba::Format<abba::Encoding::{}>;\n", name, value);
        break;
      case Kind::argument: members += fmt::format("  {} {};\n", value, name); break;
    }
  }
  return fmt::format("{}{}struct Arguments {{\n{}}};\n", includes, definitions, members);
}

std::string new_kernel(const std::string& path, const std::string& device, std::string model,
                       const std::string& site) {
  const bool cuda = backend_of_file(path) == Backend::cuda;
  require(device == "auto" || cuda == (device != "cpu"), path,
          cuda ? "must end in .cpp for the CPU" : "must end in .cu for a GPU");
  if (model.empty()) model = cuda ? "bonsai-27b" : "bonsai-mini";
  const Call call = call_at(site, model);
  const std::string operation = signature_of(call).operation;
  // A model's path could otherwise end the comment that it stands in.
  std::string quoted = base::to_text(base::Json(model));
  for (size_t at = 0; (at = quoted.find("*/", at)) != quoted.npos;) quoted.insert(at + 1, "\\");

  std::string text;
  bool wanted = true;
  std::istringstream lines{std::string(template_of(operation))};
  for (std::string line; std::getline(lines, line);) {
    if (line == "@cuda" || line == "@cpu" || line == "@both") {
      wanted = line != (cuda ? "@cpu" : "@cuda");
    } else if (line == "@declaration") {
      text += fmt::format(
          "/* abba {{\n  \"operation\": \"{}\",\n  \"model\": {},\n  \"sites\": [\"{}\"],\n",
          operation, quoted, site);
    } else if (line == "@arguments") {
      text += explanation_of(call);
    } else if (wanted) {
      if (const size_t at = line.find("@name"); at != line.npos) {
        line.replace(at, std::strlen("@name"), kernel_name_of(path));
      }
      text += line + '\n';
    }
  }
  return text;
}

}  // namespace abba::decode
