#pragma once

// Text with {placeholders}. {{name}} stands for {name}, and all other braces for themselves.

#include <map>

#include <string>
#include <vector>

namespace abba::tuner {

using Values = std::map<std::string, std::string>;

// Letters, digits and underscores, and no digit first.
bool is_identifier(std::string_view word);

// In quotes, unless a shell reads it as one word without.
std::string shell_word(std::string_view text);

class Template {
 public:
  Template() = default;
  static Template literal(std::string text);
  static Template parse(std::string_view text);

  const std::vector<std::string>& names() const { return names_; }
  std::string fill(const Values& values) const;
  // A shell's command line. The values are its arguments, which its script only refers to.
  std::vector<std::string> in_shell(const Values& values) const;
  // The same command as one text, with the values quoted in their places.
  std::string as_typed(const Values& values) const;

 private:
  std::vector<std::string> texts_{""}, names_;  // A text comes before and after every name.
};

// A shell's text, or the words of a program that runs without a shell.
struct CommandLine {
  std::vector<Template> words;
  bool shell = false;

  explicit operator bool() const { return !words.empty(); }
  // An empty value that is a whole word leaves no argument.
  std::vector<std::string> fill(const Values& values) const;
  std::string as_typed(const Values& values) const;
};

}  // namespace abba::tuner
