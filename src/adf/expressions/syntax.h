// An expression's text as a tree.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "adf/expressions/functions.h"

namespace towline::adf {

using FunctionFinder = const Function* (*)(std::string_view name);

struct Node {
  enum class Kind {
    kLiteral,
    kCall,          // Of `function`, with `operands`.
    kMember,        // operands[0][operands[1]]. ".name" is "['name']".
    kInterpolation  // The texts of `operands`, joined.
  };

  Kind kind = Kind::kLiteral;
  Json literal;
  const Function* function = nullptr;
  bool null_safe = false;
  std::vector<Node> operands;
};

// Whether this JSON string is anything but itself.
bool IsExpression(std::string_view text);

// Of a whole JSON string, with its "@" or "@{...}". Checks the functions' names and numbers of arguments.
// ARM templates have the same grammar and other functions.
Result<Node> ParseExpression(std::string_view text, FunctionFinder find = FindFunction);

Result<Json> Evaluate(const Node& node, const Scope& scope);

}  // namespace towline::adf
