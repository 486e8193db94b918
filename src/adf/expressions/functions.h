// The functions of the expression language.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "adf/expression.h"

namespace towline::adf {

// Shared, so that reading part of a large output copies nothing.
using Value = std::shared_ptr<const Json>;

// The evaluated arguments of one call. The typed readers fail, naming the argument, where it has another type.
class Arguments {
 public:
  Arguments(std::span<const Value> values, const Scope& scope) : values_(values), scope_(scope) {}

  size_t size() const { return values_.size(); }
  const Json& operator[](size_t index) const { return *values_[index]; }
  const Scope& scope() const { return scope_; }

  Result<std::string_view> String(size_t index) const;
  Result<std::string_view> String(size_t index, std::string_view absent) const;
  Result<int64_t> Integer(size_t index) const;
  Result<bool> Boolean(size_t index) const;

  Status Mismatch(size_t index, std::string_view expected) const;

 private:
  std::span<const Value> values_;
  const Scope& scope_;
};

struct Function {
  static constexpr size_t kAny = std::numeric_limits<size_t>::max();

  // The evaluator itself handles all but kPlain: those reach the scope, or leave arguments unevaluated.
  enum class Form { kPlain, kAccessor, kIf, kAnd, kOr, kCoalesce };

  std::string_view name;
  size_t least = 0;  // Arguments.
  size_t most = 0;
  Result<Json> (*call)(const Arguments& arguments) = nullptr;
  Form form = Form::kPlain;
};

// Ignores case. Null where there is none.
const Function* FindFunction(std::string_view name);

std::span<const Function> CollectionFunctions();
std::span<const Function> ConversionFunctions();
std::span<const Function> DateFunctions();
std::span<const Function> NumberFunctions();
std::span<const Function> TextFunctions();

// As an expression writes this text.
std::string Quoted(std::string_view text);

// "a string", "an array", "null".
std::string_view Described(const Json& value);

// Numbers by value, and objects in any order.
bool Equal(const Json& a, const Json& b);

// Binary and XML values are {"$content-type": ..., "$content": BASE64}.
Json Content(std::string_view type, std::string_view bytes);

// AsText, but a binary or XML value gives its bytes.
std::string TextOf(const Json& value);

}  // namespace towline::adf
