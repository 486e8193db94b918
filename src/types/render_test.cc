#include "types/render.h"

#include <arrow/array/util.h>
#include <arrow/extension/uuid.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <random>

#include "types/cast.h"
#include "types/render_digits.h"
#include "types/render_kernel.h"

namespace towline {
namespace {

using arrow::TimeUnit;

// Of every length, and often at an extreme.
int64_t AnyBits(std::mt19937_64& random) {
  const int64_t bits = static_cast<int64_t>(random()) >> random() % 64;
  const auto power = static_cast<int64_t>(render::kPowersOfTen[random() % 19]);
  const std::array choices = {bits,      bits,         bits, power, power - 1, -power, bits / power * power,
                              INT64_MIN, INT64_MAX - 1};
  return choices[random() % choices.size()];
}

template <typename Value>
Column ColumnOfValues(const Type& type, std::vector<Value> values) {
  const int64_t length = std::ssize(values) * sizeof(Value) / type->byte_width();
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, length, {nullptr, arrow::Buffer::FromVector(std::move(values))}));
}

// `make(bits)` gives a value, and `spell(value)` the text that it must have.
template <typename Make, typename Spell>
void ExpectSpelling(const Type& type, Make make, Spell spell) {
  EXPECT_TRUE(rc::check([&](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<decltype(make(0))> values(200);
    for (auto& value : values) value = make(AnyBits(random));
    const auto text = RenderColumn(ColumnOfValues(type, values)).ValueOrDie();
    for (size_t i = 0; i < values.size(); ++i) {
      RC_ASSERT(text->GetString(i) == spell(values[i]));
      RC_ASSERT(text->value_length(i) <= render::KernelFor(*type)->most_bytes);
    }
  })) << type->ToString();
}

std::string Rendered(const Type& type, std::string_view json, const Spelling& spelling = {}) {
  const auto text =
      RenderColumn(arrow::json::ArrayFromJSONString(type, fmt::format("[{}]", json)).ValueOrDie(), spelling);
  return text.ok() ? (*text)->GetString(0) : text.status().message();
}

TEST(Render, IntegersAreAsFmtWritesThem) {
  const auto check = []<typename Integer>(const Type& type, Integer) {
    ExpectSpelling(
        type, [](int64_t bits) { return static_cast<Integer>(bits); },
        [](Integer value) { return fmt::to_string(value); });
  };
  check(arrow::int8(), int8_t{});
  check(arrow::uint16(), uint16_t{});
  check(arrow::int32(), int32_t{});
  check(arrow::int64(), int64_t{});
  check(arrow::uint64(), uint64_t{});
}

TEST(Render, FloatsAreAsFmtWritesThemWithAPoint) {
  const auto spell = [](auto value) -> std::string {
    if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    // fmt gives a float an exponent sooner than a double.
    const std::string text = fmt::to_string(std::strtod(fmt::to_string(value).c_str(), nullptr));
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  };
  const auto ordinary = [](int64_t bits) { return static_cast<double>(bits) / std::pow(10.0, (bits & 0xFFF) % 24); };
  ExpectSpelling(arrow::float64(), [](int64_t bits) { return std::bit_cast<double>(bits); }, spell);
  ExpectSpelling(arrow::float64(), ordinary, spell);
  ExpectSpelling(
      arrow::float32(), [](int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); }, spell);
  ExpectSpelling(arrow::float32(), [&](int64_t bits) { return static_cast<float>(ordinary(bits)); }, spell);
}

TEST(Render, DecimalsHaveEveryDigit) {
  for (const int scale : {0, 1, 2, 7, 8, 9, 16, 17, 18, 19, 20, 38}) {
    const auto spell = [&](__int128 value) {
      std::string digits = fmt::format("{:0{}}", value < 0 ? -value : value, scale + 1);
      if (scale > 0) digits.insert(digits.size() - scale, ".");
      return (value < 0 ? "-" : "") + digits;
    };
    if (scale <= 18) ExpectSpelling(arrow::decimal64(18, scale), [](int64_t bits) { return bits; }, spell);
    ExpectSpelling(
        arrow::decimal128(38, scale), [](int64_t bits) { return bits % 2 == 0 ? bits : __int128{bits} * (bits / 3); },
        spell);
  }
}

TEST(Render, EveryDayIsAsTheStandardLibraryHasIt) {
  std::vector<int32_t> days;
  for (int32_t day = -800'000; day < 3'000'000; day += std::abs(day) < 50'000 ? 1 : 97) days.push_back(day);
  const auto text = RenderColumn(ColumnOfValues(arrow::date32(), days)).ValueOrDie();
  for (size_t i = 0; i < days.size(); ++i) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days[i]))};
    const int year{date.year()};
    ASSERT_EQ(text->GetView(i), fmt::format("{:04}-{:02}-{:02}{}", year > 0 ? year : 1 - year, unsigned{date.month()},
                                            unsigned{date.day()}, year > 0 ? "" : " BC"));
  }
}

TEST(Render, ThenParseIsTheIdentity) {
  const auto check = [](const Type& type, int64_t modulus = 0) {
    EXPECT_TRUE(rc::check([&](uint64_t seed) {
      std::mt19937_64 random(seed);
      std::vector<int64_t> words(100);
      for (int64_t& word : words) word = modulus == 0 ? AnyBits(random) : render::Magnitude(AnyBits(random)) % modulus;
      const Column column = ColumnOfValues(type, words)->Slice(3);
      const auto text = RenderColumn(column).ValueOrDie();
      const auto back = CastExact(text, type);
      RC_ASSERT(back.status().message() == "");
      RC_ASSERT((*back)->Equals(column, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)));
      for (const auto value : *text)
        RC_ASSERT(std::cmp_less_equal(value->size(), render::KernelFor(*type)->most_bytes));
    })) << type->ToString();
  };
  for (const Type& type :
       {arrow::int64(), arrow::uint64(), arrow::float32(), arrow::float64(), arrow::extension::uuid(),
        arrow::month_day_nano_interval(), arrow::duration(TimeUnit::SECOND), arrow::duration(TimeUnit::NANO),
        arrow::timestamp(TimeUnit::MILLI), arrow::timestamp(TimeUnit::MICRO, "UTC"),
        arrow::timestamp(TimeUnit::NANO)}) {
    check(type);
  }
  check(arrow::decimal64(18, 4), 1'000'000'000'000'000'000);
  check(arrow::date32(), 2'000'000'000);
  check(arrow::time64(TimeUnit::NANO), 86'400'000'000'000);
}

TEST(Render, StandardSpellings) {
  EXPECT_EQ(Rendered(arrow::timestamp(TimeUnit::MICRO, "Asia/Tokyo"), "-1"), "1969-12-31 23:59:59.999999+00");
  EXPECT_EQ(Rendered(arrow::timestamp(TimeUnit::SECOND, "UTC"), "-63517780800"), "0044-03-15 12:00:00+00 BC");
  EXPECT_EQ(Rendered(arrow::timestamp(TimeUnit::MICRO), "-9223372036854775807"), "-infinity");
  EXPECT_EQ(Rendered(arrow::date32(), "2147483647"), "infinity");
  EXPECT_EQ(Rendered(arrow::time64(TimeUnit::MICRO), "45000250000"), "12:30:00.25");
  EXPECT_EQ(Rendered(arrow::time64(TimeUnit::MICRO), "86400000000"), "24:00:00");
  EXPECT_EQ(Rendered(arrow::duration(TimeUnit::MILLI), "-90000500"), "PT-25H-0.5S");
  EXPECT_EQ(Rendered(arrow::month_day_nano_interval(), "[14, -3, 60000000001]"), "P1Y2M-3DT1M0.000000001S");
  EXPECT_EQ(Rendered(arrow::month_day_nano_interval(), "[0, 0, 0]"), "PT0S");
  EXPECT_EQ(Rendered(arrow::decimal256(50, 45), "\"-0.000000000000000000000000000000000000000000012\""),
            "-0.000000000000000000000000000000000000000000012");
  EXPECT_EQ(Rendered(arrow::binary(), R"("a\u0000")"), "\\x6100");
  EXPECT_EQ(Rendered(arrow::float64(), "-1.5e-7", {.decimal = ','}), "-1,5e-07");
  EXPECT_EQ(Rendered(arrow::list(arrow::float64()), "[1.5, null, NaN]", {.decimal = ','}), R"([1.5,null,"NaN"])");
  EXPECT_EQ(Rendered(arrow::map(arrow::int32(), arrow::utf8()), R"([[1, "a\"\n\u0001"]])"), R"({"1":"a\"\n\u0001"})");
}

TEST(Render, DateFormatsLoseNothing) {
  const auto moment = [](const char* format, const char* zone = "") {
    return Rendered(arrow::timestamp(TimeUnit::MILLI, zone), "\"2024-02-03 16:05:06.7\"", {.date_format = format});
  };
  EXPECT_EQ(moment("%d/%m/%Y"), "03/02/2024 16:05:06.7");
  EXPECT_EQ(moment("%a %-d %B %y, %I:%M:%S.%f %p"), "Sat 3 February 24, 04:05:06.700000 PM");
  EXPECT_EQ(moment("%FT%T.%f%z", "UTC"), "2024-02-03T16:05:06.700000+0000");
  EXPECT_EQ(moment("%D", "UTC"), "02/03/24 16:05:06.7+00");
  EXPECT_TRUE(moment("%F %T").contains("would lose its fraction of a second"));
  EXPECT_TRUE(moment("%F %R").contains("would lose its seconds"));
  EXPECT_TRUE(moment("%F %I:%M:%S.%f").contains("needs %p"));
  EXPECT_TRUE(moment("%Y-%m").contains("needs a year, a month and a day"));
  EXPECT_TRUE(moment("%Y%-m%-d").contains("needs a separator"));
  EXPECT_TRUE(moment("%F%").contains("not followed by"));
  EXPECT_TRUE(Rendered(arrow::date32(), "-366", {.date_format = "%D"}).contains("1968-12-31 would lose its century"));
}

}  // namespace
}  // namespace towline
