#include <cmath>
#include <functional>
#include <random>
#include <type_traits>

#include "adf/expressions/functions.h"

namespace towline::adf {
namespace {

constexpr int64_t kMaxRange = 100'000;

struct Remainder {
  __int128 operator()(__int128 a, __int128 b) const { return a % b; }
  double operator()(double a, double b) const { return std::fmod(a, b); }
};

template <typename Operation>
Result<Json> Arithmetic(const Arguments& arguments) {
  for (size_t i = 0; i < 2; ++i) {
    if (!arguments[i].is_number()) return arguments.Mismatch(i, "a number");
  }
  constexpr bool kDivides = std::is_same_v<Operation, std::divides<>> || std::is_same_v<Operation, Remainder>;
  if (kDivides && arguments[1].get<double>() == 0) return BadData("division by zero");
  if (arguments[0].is_number_float() || arguments[1].is_number_float()) {
    const double result = Operation()(arguments[0].get<double>(), arguments[1].get<double>());
    if (!std::isfinite(result)) return BadData("the result does not fit a float");
    return Json(result);
  }
  ARROW_ASSIGN_OR_RAISE(const __int128 a, arguments.Integer(0));
  ARROW_ASSIGN_OR_RAISE(const __int128 b, arguments.Integer(1));
  const __int128 result = Operation()(a, b);
  if (result != static_cast<int64_t>(result)) return BadData("the result does not fit 64 bits");
  return Json(static_cast<int64_t>(result));
}

// Of the arguments, or of the one array that is given.
template <typename Order>
Result<Json> Extreme(const Arguments& arguments) {
  const bool listed = arguments.size() == 1 && arguments[0].is_array();
  const Json* best = nullptr;
  for (size_t i = 0; i < (listed ? arguments[0].size() : arguments.size()); ++i) {
    const Json& value = listed ? arguments[0][i] : arguments[i];
    if (!value.is_number()) return BadData("value {} must be a number, but is {}", i + 1, Described(value));
    if (best == nullptr || Order()(value.get<long double>(), best->get<long double>())) best = &value;
  }
  if (best == nullptr) return BadData("the array is empty");
  return *best;
}

Result<Json> Rand(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const int64_t least, arguments.Integer(0));
  ARROW_ASSIGN_OR_RAISE(const int64_t past, arguments.Integer(1));
  if (least > past) return BadData("the minimum, {}, is above the maximum, {}", least, past);
  if (least == past) return Json(least);
  thread_local std::mt19937_64 generator(std::random_device{}());
  return Json(std::uniform_int_distribution<int64_t>(least, past - 1)(generator));
}

Result<Json> Range(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const int64_t start, arguments.Integer(0));
  ARROW_ASSIGN_OR_RAISE(const int64_t count, arguments.Integer(1));
  if (count < 0 || count > kMaxRange) return BadData("the count must be from 0 to {}, not {}", kMaxRange, count);
  if (start > std::numeric_limits<int64_t>::max() - count) return BadData("the result does not fit 64 bits");
  Json numbers = Json::array();
  for (int64_t i = 0; i < count; ++i) numbers.emplace_back(start + i);
  return numbers;
}

constexpr Function kFunctions[] = {
    {"add", 2, 2, Arithmetic<std::plus<>>},
    {"div", 2, 2, Arithmetic<std::divides<>>},
    {"max", 1, Function::kAny, Extreme<std::greater<>>},
    {"min", 1, Function::kAny, Extreme<std::less<>>},
    {"mod", 2, 2, Arithmetic<Remainder>},
    {"mul", 2, 2, Arithmetic<std::multiplies<>>},
    {"rand", 2, 2, Rand},
    {"range", 2, 2, Range},
    {"sub", 2, 2, Arithmetic<std::minus<>>},
};

}  // namespace

std::span<const Function> NumberFunctions() { return kFunctions; }

}  // namespace towline::adf
