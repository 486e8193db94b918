#include "adf/expressions/syntax.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

namespace towline::adf {
namespace {

// Of calls and accesses, since evaluation recurses.
constexpr int kMaxDepth = 256;

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kNoBreakSpace = "\u00A0";  // Comes with expressions pasted from web pages.
constexpr std::string_view kNameEnds = " \t\r\n()[]{},?'\".";

Node Literal(Json value) {
  Node node;
  node.literal = std::move(value);
  return node;
}

std::string ArgumentCounts(const Function& function) {
  if (function.most == Function::kAny) return fmt::format("at least {}", function.least);
  if (function.least == function.most) return fmt::format("{}", function.least);
  return fmt::format("{} to {}", function.least, function.most);
}

class Parser {
 public:
  Parser(std::string_view text, FunctionFinder find) : text_(text), find_(find) {}

  Result<Node> Whole() {
    if (text_.starts_with("@@") || text_.starts_with("@{") || !text_.starts_with('@')) return Interpolation();
    at_ = 1;
    ARROW_ASSIGN_OR_RAISE(Node node, Expression(0));
    SkipSpace();
    if (at_ < text_.size()) return Error("the expression should end; to put one within text, write @{...}");
    return node;
  }

 private:
  Result<Node> Interpolation() {
    Node node;
    node.kind = Node::Kind::kInterpolation;
    std::string plain;
    if (TakeHere("@@")) plain = "@";
    while (at_ < text_.size()) {
      if (TakeHere("@@{")) {
        plain += "@{";
      } else if (TakeHere("@{")) {
        node.operands.push_back(Literal(std::exchange(plain, {})));
        ARROW_ASSIGN_OR_RAISE(node.operands.emplace_back(), Expression(0));
        if (!Take("}")) return Error("expected }");
      } else {
        plain += text_[at_++];
      }
    }
    node.operands.push_back(Literal(std::move(plain)));
    return node;
  }

  Result<Node> Expression(int depth) {
    if (depth > kMaxDepth) return Error("the expression is nested too deeply");
    ARROW_ASSIGN_OR_RAISE(Node node, Primary(depth));
    while (true) {
      Node access;
      access.kind = Node::Kind::kMember;
      access.null_safe = Take("?");
      const bool dot = Take(".");
      Node key;
      if (Take("[")) {
        ARROW_ASSIGN_OR_RAISE(key, Expression(depth + 1));
        if (!Take("]")) return Error("expected ]");
      } else if (dot) {
        const std::string_view name = Name();
        if (name.empty()) return Error("expected a property's name");
        key = Literal(name);
      } else if (access.null_safe) {
        return Error("expected . or [ after ?");
      } else {
        return node;
      }
      if (++depth > kMaxDepth) return Error("the expression is nested too deeply");
      access.operands.push_back(std::move(node));
      access.operands.push_back(std::move(key));
      node = std::move(access);
    }
  }

  Result<Node> Primary(int depth) {
    if (Take("'")) return String();
    if (at_ < text_.size() && std::string_view("+-.0123456789").contains(text_[at_])) return Number();
    const size_t start = at_;
    const std::string_view name = Name();
    if (Take("(") && !name.empty()) return Call(name, start, depth);
    if (text_[at_ - 1] != '(') {
      if (SameName(name, "true")) return Literal(true);
      if (SameName(name, "false")) return Literal(false);
      if (SameName(name, "null")) return Literal(nullptr);
    }
    at_ = start;
    return Error("expected a function call, 'text' in single quotes, a number, true, false or null");
  }

  Result<Node> Call(std::string_view name, size_t start, int depth) {
    Node node;
    node.kind = Node::Kind::kCall;
    node.function = find_(name);
    if (node.function == nullptr) {
      at_ = start;
      if (name.starts_with('@')) return Error("@ does not belong inside an expression");
      return Error(fmt::format("there is no function {}", Excerpt(name)));
    }
    if (!Take(")")) {
      do {
        ARROW_ASSIGN_OR_RAISE(node.operands.emplace_back(), Expression(depth + 1));
      } while (Take(","));
      if (!Take(")")) return Error("expected , or )");
    }
    if (node.operands.size() < node.function->least || node.operands.size() > node.function->most) {
      at_ = start;
      return Error(fmt::format("{} takes {} argument{}, not {}", node.function->name, ArgumentCounts(*node.function),
                               node.function->most == 1 ? "" : "s", node.operands.size()));
    }
    return node;
  }

  Result<Node> String() {
    std::string value;
    while (true) {
      const size_t quote = text_.find('\'', at_);
      if (quote == std::string_view::npos) return Error("the text has no closing quote");
      value += text_.substr(at_, quote - at_);
      at_ = quote + 1;
      if (!TakeHere("'")) return Literal(std::move(value));
      value += '\'';
    }
  }

  Result<Node> Number() {
    TakeHere("+");
    const char* begin = text_.data() + at_;
    const char* end = text_.data() + text_.size();
    double real = 0;
    int64_t whole = 0;
    const auto as_real = std::from_chars(begin, end, real);
    const auto as_whole = std::from_chars(begin, end, whole);
    if (as_real.ec != std::errc() || !std::isfinite(real)) return Error("expected a number");
    const bool is_whole = as_whole.ptr == as_real.ptr;
    if (is_whole && as_whole.ec != std::errc()) return Error("the integer does not fit 64 bits");
    at_ += as_real.ptr - begin;
    return is_whole ? Literal(whole) : Literal(real);
  }

  std::string_view Name() {
    SkipSpace();
    std::string_view name = text_.substr(at_, text_.find_first_of(kNameEnds, at_) - at_);
    name = name.substr(0, name.find(kNoBreakSpace));
    at_ += name.size();
    return name;
  }

  void SkipSpace() {
    do {
      at_ = std::min(text_.find_first_not_of(kSpace, at_), text_.size());
    } while (TakeHere(kNoBreakSpace));
  }

  bool TakeHere(std::string_view token) {
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  bool Take(std::string_view token) {
    SkipSpace();
    return TakeHere(token);
  }

  // Quotes nothing of the text, which may be a connection string.
  Status Error(std::string_view message) const { return BadUsage("expression, at character {}: {}", at_ + 1, message); }

  std::string_view text_;
  FunctionFinder find_;
  size_t at_ = 0;
};

}  // namespace

bool IsExpression(std::string_view text) { return (text.size() > 1 && text[0] == '@') || text.contains("@{"); }

Result<Node> ParseExpression(std::string_view text, FunctionFinder find) { return Parser(text, find).Whole(); }

}  // namespace towline::adf
