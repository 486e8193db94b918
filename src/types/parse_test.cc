#include "types/parse.h"

#include <arrow/array/builder_binary.h>
#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <bit>
#include <cmath>
#include <random>

#include "types/render.h"

namespace towline {
namespace {

using arrow::TimeUnit;
using Texts = std::vector<std::optional<std::string>>;

Result<Column> ParseTexts(const Texts& texts, const Type& type, const Spelling& spelling = {}) {
  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Append("sliced off"));
  for (const auto& text : texts) ARROW_RETURN_NOT_OK(text ? builder.Append(*text) : builder.AppendNull());
  ARROW_ASSIGN_OR_RAISE(const Column column, builder.Finish());
  ARROW_ASSIGN_OR_RAISE(Column parsed,
                        ParseColumn(static_cast<arrow::StringArray&>(*column->Slice(1)), type, spelling));
  ARROW_RETURN_NOT_OK(parsed->ValidateFull());
  return parsed;
}

std::string Respelled(const std::string& text, const Type& type, const Spelling& spelling = {}) {
  const Result<Column> parsed = ParseTexts({text}, type, spelling);
  if (!parsed.ok()) return FaultOf(parsed.status()) == Fault::kBadData ? "refused" : parsed.status().ToString();
  return RenderColumn(*parsed).ValueOrDie()->GetString(0);
}

// Holds a column of generated texts against Arrow's parser, and each text that it refuses, on every vector target.
void ExpectAsArrowParses(const Type& type, const std::function<std::string(std::mt19937_64&)>& make_text) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(rc::check(type->ToString(), [&](uint64_t seed, uint8_t rows) {
      std::mt19937_64 random(seed);
      const uint64_t null_share = random() % 4;
      Texts texts;
      arrow::ScalarVector expected;
      for (int row = 0; row < rows; ++row) {
        const std::string text = make_text(random);
        const auto scalar = arrow::Scalar::Parse(type, text);
        if (!scalar.ok()) {
          if (row % 4 == 0) RC_ASSERT(Respelled(text, type) + text == "refused" + text);
          continue;
        }
        const bool null = random() % 4 < null_share;
        texts.push_back(null ? std::nullopt : std::optional(text));
        expected.push_back(null ? arrow::MakeNullScalar(type) : *scalar);
      }
      const Result<Column> parsed = ParseTexts(texts, type);
      RC_ASSERT(parsed.status().ToString() == "OK");
      for (size_t row = 0; row < texts.size(); ++row) {
        if (!(*parsed)->GetScalar(row).ValueOrDie()->Equals(*expected[row])) RC_FAIL(texts[row].value_or("NULL"));
      }
    }));
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::string RandomDigits(std::mt19937_64& random, uint64_t count) {
  std::string digits;
  while (digits.size() < count) digits += static_cast<char>('0' + random() % 10);
  return digits;
}

// Now and then, with a character that lies next to the digits or to the marks.
std::string Marred(std::mt19937_64& random, std::string text) {
  if (random() % 10 == 0) text[random() % text.size()] = "/*;"[random() % 3];
  return text;
}

TEST(ParseColumn, ReadsIntegersAsArrowDoes) {
  for (const Type& type : {arrow::int8(), arrow::int32(), arrow::int64(), arrow::uint16(), arrow::uint64()}) {
    ExpectAsArrowParses(type, [&](auto& random) {
      const bool negative = random() % 3 == 0;
      const std::string digits = RandomDigits(random, 1 + random() % (2 * type->byte_width() + 4));
      return Marred(random, negative ? "-1" + digits.substr(1) : digits);
    });
  }
}

TEST(ParseColumn, ReadsDoublesAsArrowDoes) {
  ExpectAsArrowParses(arrow::float64(), [](auto& random) {
    double value = std::bit_cast<double>(random());
    if (!std::isfinite(value) || random() % 4 != 0) {
      value = std::ldexp(static_cast<double>(static_cast<int64_t>(random())), -static_cast<int>(random() % 90));
    }
    if (random() % 8 == 0) return fmt::format("{:.{}g}", value, 1 + random() % 20);
    return Marred(random, fmt::format("{}", value));
  });
}

TEST(ParseColumn, ReadsDatesAndTimestampsAsArrowDoes) {
  const auto date = [](auto& random) {
    return fmt::format("{:04}-{:02}-{:02}", 1 + random() % 9999, random() % 14, random() % 33);
  };
  ExpectAsArrowParses(arrow::date32(), [&](auto& random) { return Marred(random, date(random)); });
  ExpectAsArrowParses(arrow::timestamp(TimeUnit::MICRO, "UTC"), [&](auto& random) {
    const std::string fraction = random() % 2 == 0 ? "" : "." + RandomDigits(random, 1 + random() % 6);
    const std::array zones = {"Z", "+00", "-03:30", "+0545"};
    return Marred(random, fmt::format("{}{}{:02}:{:02}:{:02}{}{}", date(random), " T"[random() % 2], random() % 25,
                                      random() % 61, random() % 61, fraction, zones[random() % zones.size()]));
  });
}

TEST(ParseColumn, ReadsDecimalsAsArrowDoes) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(rc::check([](uint64_t seed) {
      std::mt19937_64 random(seed);
      const int scale = static_cast<int>(random() % 9);
      const int whole = 1 + static_cast<int>(random() % (random() % 3 == 0 ? 60 : 10));
      const Type type = DecimalType(whole + scale, scale);
      Texts texts;
      for (int row = 0; row < 70; ++row) {
        const uint64_t places = random() % 4 == 0 ? random() % (scale + 1) : scale;
        texts.emplace_back((random() % 3 == 0 ? "-" : "") + RandomDigits(random, 1 + random() % whole) +
                           (places > 0 ? "." : "") + RandomDigits(random, places));
      }
      const auto rendered = RenderColumn(ParseTexts(texts, type).ValueOrDie()).ValueOrDie();
      for (size_t row = 0; row < texts.size(); ++row) {
        arrow::Decimal256 value;
        int32_t precision = 0;
        int32_t places = 0;
        RC_ASSERT(arrow::Decimal256::FromString(*texts[row], &value, &precision, &places).ok());
        RC_ASSERT(arrow::Decimal256::FromString(rendered->GetView(row)).ValueOrDie().ToIntegerString() ==
                  value.Rescale(places, scale).ValueOrDie().ToIntegerString());
      }
      RC_ASSERT(Respelled("1" + std::string(whole, '0') + "." + std::string(scale, '0'), type) == "refused");
      RC_ASSERT(Respelled("0." + std::string(scale, '0') + "1", type) == "refused");
    }));
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ParseColumn, TakesADoubleOnlyIfItPrintsTheSameDigits) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    std::mt19937_64 random(seed);
    for (int i = 0; i < 100; ++i) {
      const uint64_t places = 14 + random() % 5;
      const std::string text = fmt::format("{}.{}7", 1 + random() % 9, RandomDigits(random, places - 1));
      const bool survives = fmt::format("{:.{}f}", std::stod(text), places) == text;
      RC_ASSERT(ParseTexts({text}, arrow::float64()).ok() == survives);
    }
  }));
}

TEST(ParseColumn, ReadsWhatIsRendered) {
  const std::vector<std::pair<Type, std::vector<std::string>>> cases = {
      {arrow::boolean(), {"true", "false"}},
      {arrow::int64(), {"-9223372036854775808", "9223372036854775807"}},
      {arrow::uint64(), {"18446744073709551615"}},
      {arrow::float32(), {"0.1", "NaN", "-Infinity"}},
      {arrow::float64(), {"5e-324", "1.7976931348623157e+308", "Infinity"}},
      {arrow::date32(), {"0044-03-15 BC", "0001-02-29 BC", "2000-02-29", "12345-01-01"}},
      {arrow::time64(TimeUnit::NANO), {"00:00:00", "23:59:59.999999999"}},
      {arrow::timestamp(TimeUnit::MICRO), {"0044-03-15 12:00:00.25 BC", "1969-12-31 23:59:59.999999"}},
      {arrow::timestamp(TimeUnit::NANO, "UTC"), {"1677-09-21 00:12:43.145224192+00"}},
      {arrow::timestamp(TimeUnit::SECOND, "UTC"), {"4713-01-01 00:00:00+00 BC"}},
      {arrow::month_day_nano_interval(), {"P1Y2M-3DT4H5M6.5S", "PT0S", "PT-0.000000001S"}},
      {arrow::duration(TimeUnit::MILLI), {"PT25H0.001S", "PT-1M-30S"}},
      {arrow::binary(), {"\\x00ff", "\\x"}},
      {arrow::extension::uuid(), {"123e4567-e89b-12d3-a456-426614174000"}},
      {arrow::extension::json(), {R"({"a": [1, 2.50]})"}},
  };
  for (const auto& [type, texts] : cases) {
    for (const std::string& text : texts) EXPECT_EQ(Respelled(text, type), text);
  }
}

TEST(ParseColumn, ReadsOtherSpellings) {
  const Type timestamp = arrow::timestamp(TimeUnit::MICRO);
  EXPECT_EQ(Respelled("T", arrow::boolean()), "true");
  EXPECT_EQ(Respelled(" +007 ", arrow::int32()), "7");
  EXPECT_EQ(Respelled("1.5e3", arrow::int32()), "1500");
  EXPECT_EQ(Respelled("-1,5", DecimalType(9, 2), {.decimal = ','}), "-1.50");
  EXPECT_EQ(Respelled("2024-01-31", timestamp), "2024-01-31 00:00:00");
  EXPECT_EQ(Respelled("1/31/2024 12:05 AM", timestamp, {.date_format = "%m/%d/%Y"}), "2024-01-31 00:05:00");
  EXPECT_EQ(Respelled("31 MARCH 69 07h05", timestamp, {.date_format = "%d %B %y %Hh%M"}), "1969-03-31 07:05:00");
  EXPECT_EQ(Respelled("20240131", arrow::date32(), {.date_format = "%Y%m%d"}), "2024-01-31");
  EXPECT_EQ(Respelled("2024111", arrow::date32(), {.date_format = "%Y%m%d"}), "refused");
}

TEST(ParseColumn, RefusesWhatTheTypeWouldChange) {
  const std::vector<std::pair<Type, std::vector<std::string>>> cases = {
      {arrow::int64(), {"", "-", "1.5", "9223372036854775808", "1e99999999", "1,000"}},
      {arrow::uint8(), {"-1", "256"}},
      {arrow::float32(), {"16777217", "1e39"}},
      {arrow::float64(), {"9007199254740993", "1e309", "1e-400", "0.12345678901234567890123", "."}},
      {arrow::date32(), {"1900-02-29", "0000-00-00", "2024-01-31 00:00:01", "infinity"}},
      {arrow::time64(TimeUnit::MICRO), {"24:00:00", "12:00:00.0000001", "12:00:00+01"}},
      {arrow::timestamp(TimeUnit::NANO), {"2262-04-12 00:00:00", "2024-01-31 00:00:00Z", "2016-12-31 23:59:60"}},
      {arrow::duration(TimeUnit::SECOND), {"P1M", "PT0.5S", "P", "PT1S1M"}},
      {arrow::binary(), {"\\x0", "\\xzz"}},
      {arrow::extension::uuid(), {"123e4567+e89b-12d3-a456-426614174000"}},
      {arrow::extension::json(), {"{a}", ""}},
  };
  for (const auto& [type, texts] : cases) {
    for (const std::string& text : texts) EXPECT_EQ(Respelled(text, type), "refused") << text;
  }
}

}  // namespace
}  // namespace towline
