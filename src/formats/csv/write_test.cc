#include <arrow/array/builder_binary.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <random>

#include "formats/csv/write_lines.h"

namespace towline::csv {
namespace {

std::string PlainlyQuoted(std::string_view value, char escape) {
  if (!value.empty() && value.find_first_of(std::string(",\"\r\n") + escape) == std::string_view::npos) {
    return std::string(value);
  }
  std::string field = "\"";
  for (const char c : value) field += c == '"' || c == escape ? std::string{escape, c} : std::string{c};
  return field + '"';
}

void ExpectLinesOfRandomText(uint64_t seed, bool backslash) {
  std::mt19937_64 random(seed);
  const char escape = backslash ? '\\' : '"';
  const size_t longest = 1 << random() % 9;
  const size_t rarity = 5 << random() % 8;
  std::array<arrow::StringBuilder, 2> columns;
  std::string expected;
  constexpr int64_t kRows = 150;
  for (int64_t cell = 0; cell < 2 * kRows; ++cell) {
    std::string value(random() % (longest + 1), 'x');
    for (char& c : value) c = "\",\r\n\\a"[std::min<size_t>(random() % rarity, 5)];
    const bool null = random() % 5 == 0;
    RC_ASSERT((null ? columns[cell % 2].AppendNull() : columns[cell % 2].Append(value)).ok());
    if (cell >= 6) expected += (null ? "" : PlainlyQuoted(value, escape)) + ",\n"[cell % 2];
  }
  const auto schema = arrow::schema({arrow::field("a", arrow::utf8()), arrow::field("b", arrow::utf8())});
  const auto rows = arrow::RecordBatch::Make(schema, kRows, {*columns[0].Finish(), *columns[1].Finish()})->Slice(3);

  LineWriter writer = LineWriter::Make(*schema, {.escape = escape}).ValueOrDie();
  arrow::BufferBuilder lines;
  RC_ASSERT(writer.Load(*rows).ok());
  for (int64_t row = 0; row < rows->num_rows();) row += writer.Append(row, lines).ValueOrDie();
  RC_ASSERT(lines.Finish().ValueOrDie()->ToString() == expected);
}

TEST(LineWriter, QuotesAsAPlainLoopDoesOnEveryInstructionSet) {
  const int64_t supported = hwy::SupportedTargets();
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((supported & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(rc::check(ExpectLinesOfRandomText)) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace towline::csv
