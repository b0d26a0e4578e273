#include "tuner/space/template.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace abba::tuner {
namespace {

bool is_in_names(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

// The name in the braces that `text` starts with, if it does.
std::string_view name_at(std::string_view text) {
  if (!text.starts_with('{')) return {};
  const std::string_view name(text.begin() + 1,
                              std::find_if_not(text.begin() + 1, text.end(), is_in_names));
  return is_identifier(name) && text.substr(name.size() + 1).starts_with('}') ? name : "";
}

// `open` holds the quotes and parentheses that a shell is in, the innermost last. Quoting starts
// anew inside $(...).
void follow_quotes(std::string_view text, std::string& open) {
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at], inner = open.back();
    if (letter == (inner == '(' ? ')' : inner)) {
      if (open.size() > 1) open.pop_back();
    } else if (inner != '\'' && letter == '\\') {
      ++at;
    } else if (inner == '(' && (letter == '\'' || letter == '"' || letter == '(')) {
      open += letter;
    } else if (inner == '"' && text.substr(at).starts_with("$(")) {
      open += text[++at];
    }
  }
}

}  // namespace

bool is_identifier(std::string_view word) {
  return !word.empty() && (word[0] < '0' || word[0] > '9') &&
         std::ranges::all_of(word, is_in_names);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char letter) {
    return is_in_names(letter) || std::string_view("%+,-./:@").find(letter) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

Template Template::literal(std::string text) {
  Template result;
  result.texts_[0] = std::move(text);
  return result;
}

Template Template::parse(std::string_view text) {
  Template result;
  while (!text.empty()) {
    std::string& before = result.texts_.back();
    const std::string_view name = before.ends_with('$') ? "" : name_at(text);
    const std::string_view escaped = text[0] == '{' ? name_at(text.substr(1)) : "";
    if (!escaped.empty() && text.substr(escaped.size() + 3).starts_with('}')) {
      before += text.substr(1, escaped.size() + 2);
      text.remove_prefix(escaped.size() + 4);
    } else if (!name.empty()) {
      result.names_.emplace_back(name);
      result.texts_.emplace_back();
      text.remove_prefix(name.size() + 2);
    } else {
      before += text[0];
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string Template::fill(const Values& values) const {
  std::string text = texts_[0];
  for (size_t i = 0; i < names_.size(); ++i) text += values.at(names_[i]) + texts_[i + 1];
  return text;
}

std::vector<std::string> Template::in_shell(const Values& values) const {
  std::vector<std::string> words{"/bin/sh", "-c", texts_[0], "sh"};
  std::string open = "(";
  for (size_t i = 0; i < names_.size(); ++i) {
    follow_quotes(texts_[i], open);
    // This form is one word or none, inside double quotes and out. Single quotes must be left.
    const char* gap = open.back() == '\'' ? "'" : "";
    words[2] += fmt::format(R"({0}${{{1}:+"${{{1}}}"}}{0}{2})", gap, i + 1, texts_[i + 1]);
    words.push_back(values.at(names_[i]));
  }
  return words;
}

std::string Template::as_typed(const Values& values) const {
  std::string text = texts_[0], open = "(";
  for (size_t i = 0; i < names_.size(); ++i) {
    follow_quotes(texts_[i], open);
    const std::string& value = values.at(names_[i]);
    const std::string word = value.empty() ? "" : shell_word(value);
    // A value in quotes of its own must leave those around it. Digits must not become the number of
    // a descriptor, nor any value the end of a variable's name.
    const std::string gap(open.back() == '(' ? 0 : 1, open.back());
    const size_t name_end = text.find_last_of("$ \t\n\"'/");
    const bool after_variable = name_end != text.npos && text[name_end] == '$';
    const bool before_redirection =
        texts_[i + 1].starts_with('>') || texts_[i + 1].starts_with('<');
    if (word != value) {
      text += fmt::format("{0}{1}{0}", gap, word);
    } else if (!value.empty() && (after_variable || before_redirection)) {
      text += fmt::format("{0}'{1}'{0}", gap, value);
    } else {
      text += value;
    }
    text += texts_[i + 1];
  }
  return text;
}

std::string CommandLine::as_typed(const Values& values) const {
  if (shell) return words.front().as_typed(values);
  std::string text;
  for (const std::string& word : fill(values)) text += (text.empty() ? "" : " ") + shell_word(word);
  return text;
}

std::vector<std::string> CommandLine::fill(const Values& values) const {
  if (shell) return words.front().in_shell(values);
  std::vector<std::string> filled;
  for (const Template& word : words) {
    filled.push_back(word.fill(values));
    if (filled.size() > 1 && filled.back().empty() && !word.names().empty()) filled.pop_back();
  }
  return filled;
}

}  // namespace abba::tuner
