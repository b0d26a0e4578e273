#include "results/exchange/json_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace abba::results {
namespace {

constexpr std::string_view kSpaces = " \t\r";

struct Token {
  enum class Kind { kPunctuation, kValue, kNotFinite, kNotJson };

  Kind kind = Kind::kNotJson;
  std::string_view text;
};

// `line` has no line feed, and does not start with a space.
Token first_token(std::string_view line) {
  using enum Token::Kind;
  if (std::string_view("{}[],:").find(line.front()) != line.npos) {
    return {kPunctuation, line.substr(0, 1)};
  }
  if (line.front() == '"') {
    size_t end = 1;
    while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
    return {end < line.size() ? kValue : kNotJson, line.substr(0, end + 1)};
  }
  const std::string_view word = line.substr(0, line.find_first_of("{}[],:\" \t\r"));
  if (word == "true" || word == "false" || word == "null" ||
      word.find_first_not_of("0123456789+-.eE") == word.npos) {
    return {kValue, word};
  }
  const std::string_view magnitude = word.substr(word.front() == '-' ? 1 : 0);
  for (const char* spelling : {"nan", "NaN", "NAN", "nan(ind)", "inf", "Inf", "INF", "Infinity"}) {
    if (magnitude == spelling) return {kNotFinite, word};
  }
  return {kNotJson, word};
}

std::string_view without_indent(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(kSpaces), line.size()));
}

// A line that starts as a member or an entry does is damaged JSON, and must not be passed over.
bool is_log_text(std::string_view line) {
  if (without_indent(line.substr(line.starts_with('{') ? 1 : 0)).starts_with('"')) return false;
  for (; !line.empty(); line = without_indent(line)) {
    const Token token = first_token(line);
    if (token.kind == Token::Kind::kNotJson) return true;
    line.remove_prefix(token.text.size());
  }
  return false;
}

// What runs from a bracket to its partner. Positions are in the whole output.
struct Candidate {
  enum class Ending { kClosed, kBrokenOff, kNotJson, kTooDeep };

  Ending ending = Ending::kBrokenOff;
  size_t end = 0;
  std::string json;  // Without log text, but with every line feed.
  std::optional<size_t> first_log, first_not_finite;
  // `json` up to its last whole entry, and the brackets that would close it there.
  size_t whole_size = 0;
  std::string whole_closers;
};

class OutputReader {
 public:
  explicit OutputReader(std::string_view text) : text_(text) {}

  JsonOutput read() && {
    size_t at = text_.find_first_not_of(" \t\r\n");
    while (at < text_.size()) {
      const size_t end = end_of_line(at);
      // An indented line is the inside of a document that could not be read, and no result.
      const bool indented = text_[at] == ' ' || text_[at] == '\t';
      while (!indented && at < end) {
        const size_t bracket = text_.substr(at, end - at).find_first_of("{[");
        if (bracket == text_.npos) break;
        at = read_document(at + bracket, end);
      }
      at = std::max(at, end + 1);
    }
    return std::move(output_);
  }

 private:
  size_t end_of_line(size_t at) const { return std::min(text_.find('\n', at), text_.size()); }

  // As in `line 7 ('"x": 1,000')`.
  std::string place(size_t at) const {
    const std::string_view before = text_.substr(0, at);
    const size_t start = before.rfind('\n') + 1;
    std::string_view line = without_indent(text_.substr(start, end_of_line(at) - start));
    line = line.substr(0, line.find_last_not_of(kSpaces) + 1);
    return fmt::format("line {} ('{:.80}')", 1 + std::ranges::count(before, '\n'), line);
  }

  bool starts_line(size_t at) const { return at == 0 || text_[at - 1] == '\n'; }

  // Only a document that starts its line may hold log text, or every bracket in a log would open
  // one.
  Candidate scan(size_t start, size_t line_end) const {
    using enum Candidate::Ending;
    Candidate found{.end = start};
    size_t& at = found.end;
    std::string closers;  // The innermost last.
    // A program logs on a line of its own, or straight after an entry that it has just closed.
    bool may_be_log = false;
    while (true) {
      const std::string_view rest = without_indent(text_.substr(at, line_end - at));
      at = line_end - rest.size();
      if (rest.empty()) {
        if (line_end == text_.size()) return found;
        found.json += '\n';
        line_end = end_of_line(++at);
        may_be_log = starts_line(start);
        continue;
      }
      const Token token = first_token(rest);
      const bool closes = token.text == "}" || token.text == "]";
      if (!closes && token.text != "," && std::exchange(may_be_log, false) && is_log_text(rest)) {
        if (!found.first_log && line_end < text_.size()) found.first_log = at;
        at = line_end;
        continue;
      }
      if (token.kind == Token::Kind::kNotJson) {
        // The end of the output may fall within a token.
        const bool cut = at + token.text.size() == text_.size();
        found.ending = cut ? kBrokenOff : kNotJson;
        return found;
      }
      const bool not_finite = token.kind == Token::Kind::kNotFinite;
      if (not_finite && !found.first_not_finite) found.first_not_finite = at;
      // The space keeps two values from running into one.
      found.json.append(not_finite ? "null" : token.text).append(" ");
      at += token.text.size();
      if (token.text == "{" || token.text == "[") closers += token.text == "{" ? '}' : ']';
      if (closes) closers.pop_back();
      if (closers.empty() || closers.size() > base::kMostJsonDepth) {
        found.ending = closers.empty() ? kClosed : kTooDeep;
        return found;
      }
      if (token.text == "}" && (closers == "]" || closers == "}]")) {
        found.whole_size = found.json.size();
        found.whole_closers.assign(closers.rbegin(), closers.rend());
      }
    }
  }

  // Returns where the search goes on.
  size_t read_document(size_t start, size_t line_end) {
    using enum Candidate::Ending;
    Candidate found = scan(start, line_end);
    if (found.ending == kTooDeep) return found.end;
    // Anything else that is no JSON is a bracket in the log, as in "[1/5] loading".
    const bool has_member = found.json.find("\" :") != std::string::npos;
    const bool opens_in_log =
        !starts_line(start) && text_.substr(start, line_end - start).find('"') == text_.npos;
    if (found.ending != kClosed && opens_in_log) return start + 1;
    if (found.ending == kBrokenOff && has_member) {
      if (!output_.broken_off) {
        output_.broken_off = {"the JSON from " + place(start) + " breaks off", text_.substr(start)};
        output_.notices.push_back(output_.broken_off->why + "; its whole entries were read");
      }
      if (found.whole_size == 0) return start + 1;
      found.json.replace(found.whole_size, std::string::npos, found.whole_closers);
    } else if (found.ending != kClosed) {
      if (has_member) add_invalid(start, found.end, end_of_line(found.end));
      return start + 1;
    }
    Json json = Json::parse(found.json, nullptr, /*allow_exceptions=*/false);
    if (json.is_discarded()) {
      if (has_member) add_invalid(start, line_of_error(start, found.json), found.end);
      return start + 1;
    }
    output_.documents.push_back(std::move(json));
    if (output_.documents.size() > kMostDocuments) {
      throw std::invalid_argument(fmt::format("more than {} JSON values", kMostDocuments));
    }
    notice_once(told_of_log_, found.first_log, "is no part of the JSON, and was skipped");
    notice_once(told_of_not_finite_, found.first_not_finite,
                "has a number that is not finite, which counts as missing");
    return found.ending == kClosed ? found.end : text_.size();
  }

  // A position in the line at which the parser gives up on the document at `start`.
  size_t line_of_error(size_t start, std::string_view json) const {
    try {
      std::ignore = Json::parse(json);
    } catch (const Json::parse_error& error) {
      auto lines = std::ranges::count(json.substr(0, error.byte - 1), '\n');
      while (lines-- > 0) start = end_of_line(start) + 1;
    } catch (const Json::out_of_range&) {
      return start;  // A number such as 1e999, whose place the parser does not tell.
    }
    return start;
  }

  void add_invalid(size_t start, size_t error, size_t end) {
    constexpr size_t kMostInvalid = 100;  // Each costs a count of the lines before it.
    if (output_.invalid.size() == kMostInvalid) return;
    output_.invalid.push_back(
        {"the JSON is invalid at " + place(error), text_.substr(start, end - start)});
    if (output_.invalid.size() > 1) return;
    output_.notices.push_back(output_.invalid.front().why + "; that part was skipped");
  }

  void notice_once(bool& told, std::optional<size_t> at, std::string_view what) {
    if (!at || std::exchange(told, true)) return;
    output_.notices.push_back(fmt::format("{} {}", place(*at), what));
  }

  std::string_view text_;
  JsonOutput output_;
  bool told_of_log_ = false, told_of_not_finite_ = false;
};

}  // namespace

void JsonOutput::refuse_invalid_with(std::string_view word) const {
  for (const Invalid& part : invalid) {
    if (part.text.find(word) != std::string_view::npos) throw std::invalid_argument(part.why);
  }
}

void JsonOutput::refuse(const std::string& why) const {
  if (!invalid.empty()) throw std::invalid_argument(why + ": " + invalid.front().why);
  throw std::invalid_argument(broken_off ? why + ": " + broken_off->why : why);
}

JsonOutput read_json_output(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return OutputReader(text).read();
}

}  // namespace abba::results
