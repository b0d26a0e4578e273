#include "tuner/space/constraint.hpp"

#include <fmt/format.h>
#include <muParser.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <list>
#include <map>
#include <utility>

namespace abba::tuner {
namespace {

using base::ConfigValue;

constexpr size_t kMostConstraints = 256, kMostCharacters = 1000;
// In letters of the constraints that were evaluated: about a second's worth.
constexpr size_t kMostWork = 1'000'000'000, kWorkOfAStep = 20;
constexpr size_t kMostNameBytes = size_t{64} << 20;

// muParser knows only numbers, so each text stands as one.
using Codes = std::map<std::string, double>;

// "16" is 16, and the empty text is false. Any other gets a number that no parameter is likely to
// have, so "1.10" is not "1.1".
double code_of(const std::string& text, size_t earlier_texts) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (text.empty() || (std::isfinite(number) && fmt::format("{}", number) == text)) return number;
  return 0x1p52 + static_cast<double>(earlier_texts);
}

// As in Python: it has the divisor's sign, and a == a // b * b + a % b.
double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  return b == 0 ? a / b : std::round((a - floored_remainder(a, b)) / b);
}

// A quoted text, a word or number, an operator, or else a letter.
std::string_view first_token(std::string_view text) {
  if (text[0] == '\'' || text[0] == '"') {
    return text.substr(0, std::min(text.find(text[0], 1), text.size()) + 1);
  }
  for (const std::string_view pair : {"<=", ">=", "==", "!=", "&&", "||", "**"}) {
    if (text.starts_with(pair)) return pair;
  }
  const auto in_word = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  const size_t word = std::ranges::find_if_not(text, in_word) - text.begin();
  return text.substr(0, std::max<size_t>(word, 1));
}

// Turns C's and Python's spellings into muParser's, and refuses those on which the three disagree.
std::string expression_of(const ConfigValue& constraint, const Codes& codes) {
  const std::string text = constraint.text();
  if (text.size() > kMostCharacters) {
    constraint.refuse(fmt::format("is longer than {} characters", kMostCharacters));
  }
  // What is being read within each open parenthesis. A `not` reaches to its end.
  struct Condition {
    bool compared = false;
    size_t negations = 0;
  };
  std::vector<Condition> open{1};
  std::string expression;
  const auto end_condition = [&] {
    expression.append(2 * std::exchange(open.back(), {}).negations, ')');
  };
  for (std::string_view rest = text; !rest.empty();) {
    const std::string token(first_token(rest));
    rest.remove_prefix(token.size());
    const auto is = [&](std::initializer_list<std::string_view> tokens) {
      return std::ranges::count(tokens, token) > 0;
    };
    if (token[0] == '\'' || token[0] == '"') {
      if (token.find(token[0], 1) == token.npos)
        constraint.refuse("has a quote that is not closed");
      const auto code = codes.find(token.substr(1, token.size() - 2));
      if (code == codes.end()) {
        constraint.refuse(fmt::format("has {:.100}, which is no parameter's value", token));
      }
      expression += fmt::format("({})", code->second);
      continue;
    }
    if (token == "=") constraint.refuse("has '=', but equality is '=='");
    if (token == "^") constraint.refuse("has '^', but a power is '**'");
    if (is({"<", "<=", ">", ">=", "==", "!="}) && std::exchange(open.back().compared, true)) {
      constraint.refuse("chains comparisons; write a < b and b < c");
    }
    if (is({"&&", "||", "and", "or", "?", ":", ",", ")"})) end_condition();
    if (token == "(") open.emplace_back();
    if (token == ")" && open.size() > 1) open.pop_back();
    if (token == "not") ++open.back().negations;
    static const std::map<std::string, std::string> kSpellings = {
        {"and", "&&"}, {"or", "||"}, {"not", "(!("}, {"**", "^"}, {"True", "1"}, {"False", "0"}};
    expression += kSpellings.contains(token) ? kSpellings.at(token) : token;
  }
  end_condition();
  return expression;
}

// Tries each constraint as soon as its parameters have values, which cuts off whole branches.
class Walk {
 public:
  Walk(std::span<const Parameter> parameters, const ConfigValue& space)
      : parameters_(parameters),
        space_(space),
        variables_(parameters.size()),
        due_(parameters.size()),
        current_(parameters.size()) {
    for (const Parameter& parameter : parameters) {
      names_.push_back(parameter.name);
      std::vector<double>& numbers = numbers_.emplace_back();
      for (const base::Json& value : parameter.values) numbers.push_back(number_of(value));
    }
    const std::vector<ConfigValue> constraints = space["constraints"].items();
    if (constraints.size() > kMostConstraints) {
      space["constraints"].refuse(fmt::format("has more than {} items", kMostConstraints));
    }
    for (const ConfigValue& constraint : constraints) {
      try {
        add(constraint);
      } catch (const mu::ParserError& error) {
        constraint.refuse(fmt::format(
            "is not an expression: {:.200} (the operators are + - * / // % ** < <= > >= == != and "
            "or not)",
            error.GetMsg()));
      }
    }
  }

  std::vector<Combination> run() && {
    descend(0, 0);
    return std::move(allowed_);
  }

 private:
  struct Check {
    mu::Parser parser;
    size_t letters = 0;
  };

  double number_of(const base::Json& value) {
    if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
    if (value.is_number()) return value.get<double>();
    const std::string text = value;
    return codes_.try_emplace(text, code_of(text, codes_.size())).first->second;
  }

  void add(const ConfigValue& constraint) {
    const std::string expression = expression_of(constraint, codes_);
    Check& check = checks_.emplace_back();
    check.letters = expression.size();
    mu::Parser& parser = check.parser;
    parser.ClearConst();
    parser.DefineConst("true", 1);
    parser.DefineConst("false", 0);
    parser.DefineOprt("%", floored_remainder, mu::prMUL_DIV);
    parser.DefineOprt("//", floored_quotient, mu::prMUL_DIV);
    parser.DefineInfixOprt(
        "!", +[](double a) { return a == 0 ? 1.0 : 0.0; });
    for (size_t i = 0; i < names_.size(); ++i) parser.DefineVar(names_[i], &variables_[i]);
    parser.SetExpr(expression);
    size_t last = 0;
    for (const auto& [name, address] : parser.GetUsedVar()) {
      const size_t index = std::ranges::find(names_, name) - names_.begin();
      if (index == names_.size()) {
        constraint.refuse(fmt::format("has '{:.100}', which is no parameter; the nearest is '{}'",
                                      name, base::nearest_word(name, names_)));
      }
      last = std::max(last, index);
    }
    parser.Eval();
    if (parser.GetNumResults() != 1) constraint.refuse("has a comma; join conditions with 'and'");
    due_[last].push_back(&check);
  }

  bool holds(const Check* check) {
    work_ += check->letters;
    const double result = check->parser.Eval();
    return result != 0 && !std::isnan(result);
  }

  void descend(size_t depth, size_t name_bytes) {
    if (depth == parameters_.size()) {
      allowed_.push_back(current_);
      name_bytes_ += name_bytes;
      if (allowed_.size() <= kMostCombinations && name_bytes_ <= kMostNameBytes) return;
      space_["parameters"].refuse(fmt::format(
          "give more than {} combinations or {} MiB of names; drop values, or add constraints",
          kMostCombinations, kMostNameBytes >> 20));
    }
    for (uint32_t i = 0; i < numbers_[depth].size(); ++i) {
      current_[depth] = i;
      variables_[depth] = numbers_[depth][i];
      if ((work_ += kWorkOfAStep) > kMostWork) {
        space_["parameters"].refuse(
            "give too many combinations to check; put first those that constraints name");
      }
      if (std::ranges::all_of(due_[depth], [&](const Check* check) { return holds(check); })) {
        descend(depth + 1,
                name_bytes + names_[depth].size() + parameters_[depth].spellings[i].size());
      }
    }
  }

  std::span<const Parameter> parameters_;
  const ConfigValue& space_;
  ConfigValue::Words names_;
  Codes codes_;
  std::vector<std::vector<double>> numbers_;
  std::vector<double> variables_;  // The parsers point into this.
  std::list<Check> checks_;
  std::vector<std::vector<const Check*>> due_;
  Combination current_;
  std::vector<Combination> allowed_;
  size_t work_ = 0, name_bytes_ = 0;
};

}  // namespace

std::vector<Combination> possible_combinations(std::span<const Parameter> parameters,
                                               const ConfigValue& space) {
  return Walk(parameters, space).run();
}

std::vector<Combination> allowed_combinations(std::span<const Parameter> parameters,
                                              const ConfigValue& space) {
  std::vector<Combination> allowed = possible_combinations(parameters, space);
  if (allowed.empty()) space["constraints"].refuse("leave no combination");
  return allowed;
}

}  // namespace abba::tuner
