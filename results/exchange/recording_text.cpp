#include "results/exchange/recording_text.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "results/json.hpp"

namespace abba::results {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kBlanks = " \t\r\n";

// At a line's end or past the text's, if the string is not closed.
size_t closing_quote(const std::string& text, size_t at) {
  for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return at;
}

}  // namespace

std::string read_unpacked(const std::filesystem::path& path, size_t most_bytes) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw std::invalid_argument(std::strerror(errno));
  std::string text, chunk(size_t{1} << 20, '\0');
  gzbuffer(file.get(), 1U << 18);
  while (const size_t got = gzfread(chunk.data(), 1, chunk.size(), file.get())) {
    if (text.size() + got > most_bytes) {
      throw std::invalid_argument(fmt::format("larger than {} MiB", most_bytes >> 20));
    }
    text.append(chunk, 0, got);
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_OK) return text;
  throw std::invalid_argument(error == Z_ERRNO ? std::strerror(errno)
                                               : "its gzip data is damaged or cut short");
}

bool make_whole(std::string& text) {
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  size_t at = text.find_first_not_of(kBlanks);
  if (at == std::string::npos) throw std::invalid_argument("it is empty");
  if (text[at] != '{') throw std::invalid_argument("not a JSON object in UTF-8");

  const auto refusal = [&](std::string_view why) {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, at), '\n');
    return std::invalid_argument(fmt::format("line {}: {}", line, why));
  };
  std::string closers = "}";  // The innermost last.
  std::string closers_after_entry;
  size_t end_of_entry = 0;
  while (!closers.empty() && ++at < text.size()) {
    at += std::strcspn(&text[at], "\"{}[]");
    if (text[at] == '"') {
      at = closing_quote(text, at);
      if (at + 1 < text.size() && text[at] == '\n') throw refusal("a quote is not closed");
    } else if (text[at] == '{' || text[at] == '[') {
      closers += text[at] == '{' ? '}' : ']';
      if (closers.size() > base::kMostJsonDepth) {
        throw refusal(fmt::format("nested deeper than {} levels", base::kMostJsonDepth));
      }
    } else if (text[at] != '\0') {
      if (text[at] != closers.back()) throw refusal("its brackets do not match");
      closers.pop_back();
      if (closers.size() == 2 && text[at] == '}') {
        end_of_entry = at + 1;
        closers_after_entry.assign(closers.rbegin(), closers.rend());
      }
    }
  }
  if (closers.empty()) {
    at = text.find_first_not_of(kBlanks, at + 1);
    if (at != std::string::npos) throw refusal("text follows the JSON object");
    return false;
  }
  if (end_of_entry == 0) throw std::invalid_argument("it breaks off before any configuration");
  text.replace(end_of_entry, std::string::npos, closers_after_entry);
  return true;
}

}  // namespace abba::results
