#include <arrow/array.h>
#include <arrow/csv/parser.h>
#include <arrow/io/memory.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <future>
#include <latch>
#include <random>
#include <thread>

#include "formats/csv/csv.h"

namespace towline::csv_read {
namespace {

using Table = std::vector<std::vector<std::string>>;
constexpr const char* kNull = "(null)";

struct Sample {
  std::string text;
  FileOptions options{.format = "csv", .delimiter = ',', .header = false};
  int width = 0;
};

// Well-formed, and full of what misleads a reader that starts in the middle.
Sample RandomSample(std::mt19937_64& random) {
  Sample sample{.width = 2 + static_cast<int>(random() % (random() % 4 == 0 ? 45 : 4))};
  const uint64_t style = random() % 6;
  const bool escaped = style < 2;
  const bool quoted = style != 0;
  if (escaped) sample.options.escape = '\\';
  if (!quoted) sample.options.quote = '\0';
  std::vector<std::string> inside = {"a", "é", ",", "\n", "\r\n", "\n1,2\n", "\"\"", std::string(70, 'x')};
  std::vector<std::string> outside = {"b", " ", "12345", "\""};
  if (escaped) inside.insert(inside.end(), {"\\\"", "\\\\"});
  if (!quoted) outside.insert(outside.end(), {"\\,", "\\\n", "\\\r", "\\\\"});
  if (style == 2) inside = {"\"\"", "\n", ","};
  if (style < 5 && quoted) outside.erase(outside.begin() + 3);
  const uint64_t quoted_in_100 = quoted ? std::array{0, 2, 50, 100}[random() % 4] : 0;
  const std::array line_ends = {"\n", "\r\n", "\r", "\n\n"};
  const uint64_t usual_end = random() % 3;

  const auto append_some = [&](const std::vector<std::string>& pieces) {
    for (uint64_t count = random() % 5; count > 0; --count) sample.text += pieces[random() % pieces.size()];
  };
  for (uint64_t rows = 1 + random() % 40; rows > 0; --rows) {
    for (int column = 0; column < sample.width; ++column) {
      if (column > 0) sample.text += ',';
      if (random() % 100 < quoted_in_100) {
        sample.text += '"';
        append_some(inside);
        sample.text += '"';
      } else if (random() % 4 != 0) {
        sample.text += 'c';
        append_some(outside);
      }
    }
    // A file whose last byte is an escaped line end may be cut short, and is refused.
    // Arrow takes the empty field at the end of `"a",` for quoted.
    const bool needs_end = rows > 1 || sample.text.ends_with('\n') || sample.text.ends_with("\",");
    if (needs_end || random() % 2 == 0) sample.text += line_ends[random() % 8 == 0 ? random() % 4 : usual_end];
  }
  return sample;
}

Table AsArrowReads(const Sample& sample) {
  arrow::csv::ParseOptions options;
  options.quoting = sample.options.quote != '\0';
  options.escaping = sample.options.escape.has_value();
  arrow::csv::BlockParser parser(options, sample.width);
  uint32_t parsed = 0;
  RC_ASSERT(parser.ParseFinal(sample.text, &parsed).ToString() == "OK");
  Table table(parser.num_rows());
  for (int column = 0; column < sample.width; ++column) {
    size_t row = 0;
    std::ignore = parser.VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool quoted) {
      table[row++].push_back(size == 0 && !quoted ? kNull : std::string(data, data + size));
      return Status::OK();
    });
  }
  return table;
}

std::unique_ptr<Source> OpenSample(const Sample& sample, bool pipe, RunContext& context) {
  const auto open = [text = arrow::Buffer::FromString(sample.text)] {
    return std::make_shared<arrow::io::BufferReader>(text);
  };
  InputFile file{.path = "t.csv", .bytes = std::ssize(sample.text), .open = open};
  if (pipe) file = {.path = "pipe", .pipe = open()};
  ReadRequest request{.files = {file}, .options = sample.options};
  for (int column = 1; column <= sample.width; ++column)
    request.hints.types[fmt::format("column{}", column)] = arrow::utf8();
  auto source = OpenCsvSource(std::move(request), context);
  RC_ASSERT(source.status().ToString() == "OK");
  return *std::move(source);
}

Emit AppendTo(Table& table) {
  return [&table](const Batch& batch) {
    const Rows& rows = std::get<Rows>(batch);
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      auto& values = table.emplace_back();
      for (const auto& column : rows->columns()) {
        const auto& texts = static_cast<const arrow::StringArray&>(*column);
        values.push_back(texts.IsNull(row) ? kNull : texts.GetString(row));
      }
    }
    return rows->ValidateFull();
  };
}

std::vector<Split> SplitsOf(Source& source, int64_t split_bytes) {
  const Plan plan = source.MakePlan({.split_bytes = split_bytes}).ValueOrDie();
  std::vector<Split> splits;
  while (auto split = plan.splits->Next().ValueOrDie()) splits.push_back(*split);
  return splits;
}

// Starts every range at once, the last first, so that few can learn their start from a finished one.
Result<Table> ReadInRanges(Source& source, int64_t split_bytes) {
  const std::vector<Split> splits = SplitsOf(source, split_bytes);
  std::vector<Table> parts(splits.size());
  std::vector<std::future<Status>> outcomes(splits.size());
  for (size_t i = splits.size(); i-- > 0;) {
    outcomes[i] = std::async(std::launch::async, [&, i] {
      return source.OpenReader(0, {}).ValueOrDie()->Read(splits[i], AppendTo(parts[i]));
    });
  }
  Table table;
  for (size_t i = splits.size(); i-- > 0;) {
    ARROW_RETURN_NOT_OK(outcomes[i].get());
    table.insert_range(table.begin(), parts[i]);
  }
  return table;
}

Table ReadInTurn(Source& source, int64_t split_bytes) {
  Table table;
  const auto reader = source.OpenReader(0, {}).ValueOrDie();
  for (const Split& split : SplitsOf(source, split_bytes)) {
    if (!split.streamed) {
      RC_ASSERT(reader->Read(split, AppendTo(table)).ToString() == "OK");
      continue;
    }
    const auto stream = source.OpenStream(split).ValueOrDie();
    while (auto block = stream->Next().ValueOrDie()) RC_ASSERT(block->decode(AppendTo(table)).ToString() == "OK");
  }
  return table;
}

TEST(CsvSource, ReadsAsArrowDoesWhereverItIsCut) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(rc::check(hwy::TargetName(target), [] {
      std::mt19937_64 random(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()));
      const Sample sample = RandomSample(random);
      RC_LOG() << fmt::format("{:?}", sample.text);
      const Table expected = AsArrowReads(sample);
      const int64_t size = std::ssize(sample.text);
      RunContext context;
      const auto source = OpenSample(sample, /*pipe=*/false, context);
      RC_ASSERT(ReadInRanges(*source, 1 + size / (1 + random() % 16)).ValueOrDie() == expected);
      RC_ASSERT(ReadInTurn(*source, 1 + size / (1 + random() % 300)) == expected);
      RC_ASSERT(ReadInTurn(*OpenSample(sample, /*pipe=*/true, context), size) == expected);
    }));
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CsvSource, RangesOfAFileWithoutQuotesRunAtTheSameTime) {
  Sample sample{.width = 2};
  for (int row = 0; row < 10'000; ++row) sample.text += "1,a\n";
  RunContext context;
  const auto source = OpenSample(sample, /*pipe=*/false, context);
  const std::vector<Split> splits = SplitsOf(*source, 10'000);
  ASSERT_EQ(splits.size(), 4);

  // No range gets past its first batch until all have one.
  std::latch emitting(4);
  std::atomic<int64_t> rows = 0;
  std::vector<std::jthread> workers;
  workers.reserve(splits.size());
  for (const Split& split : splits) {
    workers.emplace_back([&] {
      std::once_flag first;
      const Emit emit = [&](const Batch& batch) {
        std::call_once(first, [&] { emitting.arrive_and_wait(); });
        rows += std::get<Rows>(batch)->num_rows();
        return Status::OK();
      };
      EXPECT_TRUE(source->OpenReader(0, {}).ValueOrDie()->Read(split, emit).ok());
    });
  }
  workers.clear();
  EXPECT_EQ(rows, 10'000);
}

TEST(CsvSource, EveryRangeThatFailsReportsTheFirstFault) {
  Sample sample{.width = 2};
  for (int row = 1; row <= 600'000; ++row) sample.text += row > 400'000 && row % 1000 == 0 ? "1,a,b\n" : "1,a\n";
  RunContext context;
  const auto source = OpenSample(sample, /*pipe=*/false, context);
  EXPECT_TRUE(ReadInRanges(*source, 300'000).status().message().starts_with("t.csv, line 401000: "));
}

TEST(CsvSource, AWaitingRangeStopsWhenAsked) {
  Sample sample{.width = 2};
  for (int row = 0; row < 100; ++row) sample.text += "1,a\n";
  RunContext context;
  const auto source = OpenSample(sample, /*pipe=*/false, context);
  const Split last = SplitsOf(*source, 100).back();
  Table table;
  auto outcome = std::async(std::launch::async,
                            [&] { return source->OpenReader(0, {}).ValueOrDie()->Read(last, AppendTo(table)); });
  EXPECT_EQ(outcome.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  context.RequestStop();
  EXPECT_EQ(FaultOf(outcome.get()), Fault::kStopped);
  EXPECT_TRUE(table.empty());
}

}  // namespace
}  // namespace towline::csv_read
