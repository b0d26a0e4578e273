// A table as C++. cmake/abba-table.cmake reads the first line, the last, and the "// uses" and
// "// kernel" lines.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "results/dispatch/dispatch_table.hpp"
#include "variants/table/json_table.hpp"

namespace abba::results {
namespace {

constexpr std::string_view kLookUp =
#include "table_source.inc"
    ;

// Octal escapes have a fixed length, so no byte of `text` can change the meaning of the next.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char byte : text) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    quoted += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return quoted + '"';
}

std::string views(std::initializer_list<std::string_view> texts) {
  std::vector<std::string> literals;
  for (const std::string_view text : texts) literals.push_back(literal(text) + "sv");
  return fmt::to_string(fmt::join(literals, ", "));
}

std::string initializer(const table::Entry& entry) {
  const table::Key& key = entry.key;
  return fmt::format("    {{{{{}}},\n     {{{}, {}}}, {{{}, {}}}, {}, {}, {}, {}, {}, {}}},\n",
                     views({key.device, key.model, key.phase, key.sampling, key.site, key.operation,
                            key.shape, key.types}),
                     entry.batch.first, entry.batch.last, entry.context.first, entry.context.last,
                     entry.tuned_batch, entry.tuned_context,
                     views({entry.variant, entry.numerics, entry.fingerprint, entry.backend}),
                     entry.run ? fmt::to_string(*entry.run) : "{}",
                     entry.speedup ? fmt::format("{:#}", *entry.speedup) : "{}", entry.is_fallback);
}

// A user's kernel, as one line of JSON. A build writes its names into C++ and into commands.
std::string kernel_line(const Json& kernel) {
  const auto require_name = [](const Json& name) {
    const auto is_odd = [](unsigned char letter) {
      return std::isalnum(letter) == 0 &&
             std::string_view("_-.:=,").find(static_cast<char>(letter)) == std::string_view::npos;
    };
    if (name.is_string() && std::ranges::none_of(name.get<std::string>(), is_odd)) return;
    throw std::invalid_argument(
        fmt::format("the table's 'kernels' have {:.100} for a name", to_text(name)));
  };
  if (!kernel.contains("source") || !kernel.contains("preludes") || kernel["preludes"].empty()) {
    throw std::invalid_argument("each of the table's 'kernels' needs 'source' and 'preludes'");
  }
  for (const char* key : {"variant", "numerics", "backend", "architecture", "order", "code_hash"}) {
    require_name(kernel.value(key, Json()));
  }
  for (const auto& prelude : kernel["preludes"].items()) require_name(prelude.key());
  return "// kernel " + kernel.dump(-1, ' ', /*ensure_ascii=*/true) + '\n';
}

}  // namespace

std::string dispatch_header(const Json& table) {
  const table::JsonTable parsed(table);
  std::set<std::string> uses;
  std::string entries, caveat;
  for (const table::Entry& entry : parsed.entries()) {
    static const Json::json_pointer kChecked("/evidence/checked");
    if (const Json& row = parsed.source_of(entry);
        row.contains(kChecked) && row[kChecked] == false) {
      caveat =
          "// Unchecked: some entries were tuned with --bits ignore, so their results may "
          "differ.\n";
    }
    uses.insert(fmt::format("// uses {} {} {}\n", literal(entry.backend),
                            literal(entry.key.operation), literal(entry.variant)));
    entries += initializer(entry);
  }
  for (const Json& kernel : table.value("kernels", Json::array())) uses.insert(kernel_line(kernel));
  return fmt::format(R"(// abba dispatch table, format {}. Do not edit.
{}#pragma once

// The back end, operation and name of each variant, for a build to read.
{}
#include <array>

{}
namespace abba::dispatch {{

using std::string_view_literals::operator""sv;

inline constexpr std::array<table::Entry, {}> kEntries{{{{
{}}}}};

}}  // namespace abba::dispatch
)",
                     table::kFormat, caveat, fmt::join(uses, ""), kLookUp, parsed.entries().size(),
                     entries);
}

}  // namespace abba::results
