// Holds our page coding against libparquet's, in both directions.
#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>
#include <rapidcheck.h>
#include <snappy.h>

#include <random>

#include "formats/parquet/hybrid.h"
#include "formats/parquet/kernels.h"
#include "formats/parquet/parquet.h"
#include "formats/parquet/snappy.h"
#include "types/cast.h"

namespace towline::parquet_format {
namespace {

using FileBytes = std::shared_ptr<arrow::Buffer>;

// Draws from one seed that rapidcheck chose: generating tens of thousands of values through rapidcheck is too slow.
class Dice {
 public:
  Dice() : engine_(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()))) {}
  uint64_t Bits() { return engine_(); }
  int64_t Below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  // Numbers below `distinct`, in runs.
  std::vector<uint64_t> Picks(int64_t count, int64_t distinct) {
    const int64_t longest_run = OneOf({1, 1, 6, 300});
    std::vector<uint64_t> picks;
    while (std::ssize(picks) < count) picks.insert(picks.end(), 1 + Below(longest_run), Below(distinct));
    picks.resize(count);
    return picks;
  }

 private:
  std::mt19937_64 engine_;
};

void CheckOnEveryTarget(const std::function<void(Dice&)>& property) {
  // Only the targets that kernels.cc is compiled for differ; the others fall back to one of those.
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if ((target & (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)) != 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(rc::check(hwy::TargetName(target), [&] {
      Dice dice;
      property(dice);
    }));
  }
  hwy::SetSupportedTargetsForTest(0);
}

uint64_t Scramble(uint64_t value) { return std::rotl(value * 0x9E3779B97F4A7C15, 29) * 0xBF58476D1CE4E5B9; }

FileBytes RandomBits(Dice& dice, int64_t count, int percent_set) {
  std::vector<uint8_t> bits((count / 8) + 1);
  const std::vector<uint64_t> picks = dice.Picks(count, 100);
  for (int64_t i = 0; i < count; ++i) arrow::bit_util::SetBitTo(bits.data(), i, std::cmp_less(picks[i], percent_set));
  return arrow::Buffer::FromVector(std::move(bits));
}

arrow::BufferVector RandomStrings(Dice& dice, const std::vector<uint64_t>& picks) {
  const std::string prefix(dice.OneOf({0, 0, 7, 23, 70}), 'p');
  const int longest = dice.OneOf({2, 9, 30});
  std::vector<int32_t> offsets{0};
  std::string data;
  for (const uint64_t pick : picks) {
    data += prefix;
    for (uint64_t i = 0, bits = Scramble(pick); i < pick % longest; ++i, bits >>= 2) {
      using namespace std::string_view_literals;
      data += std::array{"a"sv, "\0"sv, "é"sv, "\x7F"sv}[bits % 4];
    }
    offsets.push_back(static_cast<int32_t>(data.size()));
  }
  return {arrow::Buffer::FromVector(std::move(offsets)), arrow::Buffer::FromString(std::move(data))};
}

FileBytes RandomFixed(Dice& dice, const arrow::DataType& type, const std::vector<uint64_t>& picks) {
  const int width = type.byte_width();
  const bool scattered = dice.Below(2) == 0;
  const auto base = dice.OneOf<uint64_t>({0, ~uint64_t{20}, 0x7FFFFFF0, 0x7FFFFFFFFFFFFFF0});
  std::vector<uint8_t> data((picks.size() * width) + 32);
  for (size_t i = 0; i < picks.size(); ++i) {
    auto value = static_cast<__int128>(static_cast<int64_t>(scattered ? Scramble(picks[i]) : base + picks[i]));
    if (width > 8) value *= 0x7654321012345;
    if (arrow::is_decimal(type.id())) {
      value %= __int128{1} << std::min(3 * static_cast<const arrow::DecimalType&>(type).precision(), 120);
    }
    StoreAs(&data[i * width], value);
    StoreAs(&data[(i * width) + 16], value >> 127);
  }
  return arrow::Buffer::FromVector(std::move(data));
}

Column RandomColumn(Dice& dice) {
  const Type type = dice.OneOf<Type>({arrow::boolean(),
                                      arrow::int8(),
                                      arrow::int16(),
                                      arrow::int32(),
                                      arrow::int64(),
                                      arrow::uint8(),
                                      arrow::uint16(),
                                      arrow::uint32(),
                                      arrow::uint64(),
                                      arrow::float32(),
                                      arrow::float64(),
                                      DecimalType(5, 2),
                                      DecimalType(15, 2),
                                      DecimalType(19, 0),
                                      DecimalType(38, 9),
                                      DecimalType(50, 1),
                                      arrow::utf8(),
                                      arrow::utf8(),
                                      arrow::utf8(),
                                      arrow::binary(),
                                      arrow::date32(),
                                      arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"),
                                      arrow::extension::uuid(),
                                      arrow::extension::json()});
  const int64_t offset = dice.Below(10);
  const int64_t rows = 1 + dice.Below(dice.Below(25) == 0 ? 100'000 : dice.OneOf({10, 300, 6000}));
  const auto picks = dice.Picks(offset + rows, dice.OneOf<int64_t>({1, 3, 200, 5000, 50'000, int64_t{1} << 40}));
  const int percent_present = dice.OneOf({100, 100, 99, 50, 3, 0});
  arrow::BufferVector buffers{percent_present == 100 ? nullptr : RandomBits(dice, offset + rows, percent_present)};
  if (type->id() == arrow::Type::BOOL) {
    buffers.push_back(RandomBits(dice, offset + rows, dice.OneOf({0, 50, 100})));
  } else if (arrow::is_binary_like(type->storage_id())) {
    buffers.append_range(RandomStrings(dice, picks));
  } else {
    buffers.push_back(RandomFixed(dice, *type, picks));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, rows, std::move(buffers), arrow::kUnknownNullCount, offset));
}

// Floats by their bits.
bool Identical(const Column& expected, const arrow::ArrayVector& pieces) {
  const Type& type = expected->type();
  const Type exact = !arrow::is_floating(type->id()) ? nullptr
                     : type->byte_width() == 4       ? arrow::int32()
                                                     : arrow::int64();
  arrow::ArrayVector cast;
  for (const Column& piece : pieces) {
    cast.push_back(CastExact(piece, type).ValueOrDie());
    if (exact) cast.back() = cast.back()->View(exact).ValueOrDie();
  }
  return arrow::ChunkedArray(cast).Equals(arrow::ChunkedArray(exact ? expected->View(exact).ValueOrDie() : expected));
}

std::shared_ptr<arrow::Schema> SchemaFor(Dice& dice, const Column& column) {
  return arrow::schema({arrow::field("c", column->type(), column->null_count() > 0 || dice.Below(2) == 0)});
}

FileBytes WriteWithOurs(Dice& dice, const Column& column, int row_groups) {
  RunContext context;
  const WriteRequest request{.schema = SchemaFor(dice, column),
                             .options = {.compression = dice.OneOf({"snappy", "snappy", "none", "lz4"})}};
  const auto encoding = MakeParquetEncoding(request, context).ValueOrDie();
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto assembler = encoding->NewAssembler(out).ValueOrDie();
  const auto encoder = encoding->NewEncoder([&](const Fragment& f) { return assembler->Append(f); }).ValueOrDie();
  for (int group = 0; group < row_groups; ++group) {
    const int64_t end = column->length() * (group + 1) / row_groups;
    for (int64_t row = column->length() * group / row_groups; row < end;) {
      const Column piece = column->Slice(row, std::min(end - row, 1 + dice.Below(dice.OneOf({20, 9000}))));
      RC_ASSERT(encoder->Write(arrow::RecordBatch::Make(request.schema, piece->length(), {piece})).ToString() == "OK");
      row += piece->length();
    }
    RC_ASSERT(encoder->Flush().ok());
  }
  RC_ASSERT(assembler->Finish().ok());
  return out->Finish().ValueOrDie();
}

FileBytes WriteWithLibrary(const Column& column, bool nullable, parquet::WriterProperties::Builder& properties,
                           int64_t group_rows) {
  const Column portable = CastExact(column, PortableType(column->type())).ValueOrDie();
  const auto table = arrow::Table::Make(arrow::schema({arrow::field("c", portable->type(), nullable)}), {portable});
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  RC_ASSERT(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), out, group_rows, properties.build()).ok());
  return out->Finish().ValueOrDie();
}

FileBytes WriteWithLibraryAnyhow(Dice& dice, const Column& column) {
  using parquet::Encoding;
  parquet::WriterProperties::Builder properties;
  properties.data_pagesize(dice.OneOf({100, 4000, 1 << 20}))
      ->write_batch_size(dice.OneOf({77, 1024}))
      ->dictionary_pagesize_limit(dice.OneOf({500, 1 << 20}))
      ->data_page_version(dice.OneOf({parquet::ParquetDataPageVersion::V1, parquet::ParquetDataPageVersion::V2}))
      ->compression(dice.OneOf({arrow::Compression::UNCOMPRESSED, arrow::Compression::SNAPPY}));
  if (dice.Below(2) == 0) properties.enable_store_decimal_as_integer();
  if (dice.Below(2) == 0) {
    const arrow::Type::type id = column->type()->storage_id();
    Encoding::type rare = Encoding::BYTE_STREAM_SPLIT;
    if (id == arrow::Type::BOOL) rare = Encoding::RLE;
    if (arrow::is_integer(id)) rare = Encoding::DELTA_BINARY_PACKED;
    if (arrow::is_binary_like(id)) rare = dice.OneOf({Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY});
    properties.disable_dictionary()->encoding(dice.OneOf({Encoding::PLAIN, rare}));
  }
  return WriteWithLibrary(column, SchemaFor(dice, column)->field(0)->nullable(), properties,
                          1 + (column->length() / dice.OneOf({1, 1, 3})));
}

// Hands the splits to several readers at random, so that they start anywhere and skip ahead.
Result<arrow::ArrayVector> ReadWithOurs(Dice& dice, const FileBytes& bytes, int64_t split_bytes) {
  RunContext context;
  const InputFile file{.path = "f", .open = [&] { return std::make_shared<arrow::io::BufferReader>(bytes); }};
  ARROW_ASSIGN_OR_RAISE(const auto source, OpenParquetSource({.files = {file}}, context));
  ARROW_ASSIGN_OR_RAISE(const Plan plan, source->MakePlan({.split_bytes = split_bytes}));
  std::array<std::unique_ptr<Reader>, 3> readers;
  for (auto& reader : readers) reader = source->OpenReader(0, {}).ValueOrDie();
  arrow::ArrayVector pieces;
  while (const std::optional<Split> split = plan.splits->Next().ValueOrDie()) {
    ARROW_RETURN_NOT_OK(readers[dice.Below(readers.size())]->Read(*split, [&](const Batch& batch) {
      pieces.push_back(std::get<Rows>(batch)->column(0));
      RC_ASSERT(pieces.back()->ValidateFull().ToString() == "OK");
      return Status::OK();
    }));
  }
  return pieces;
}

std::unique_ptr<parquet::arrow::FileReader> OpenWithLibrary(const FileBytes& bytes) {
  return parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(bytes), arrow::default_memory_pool())
      .ValueOrDie();
}

parquet::EncodedStatistics StatisticsOf(const FileBytes& bytes, int group) {
  return *OpenWithLibrary(bytes)->parquet_reader()->metadata()->RowGroup(group)->ColumnChunk(0)->encoded_statistics();
}

TEST(ParquetCoding, UnpacksEveryWidth) {
  CheckOnEveryTarget([](Dice& dice) {
    const int width = static_cast<int>(dice.Below(33));
    const int64_t groups = dice.Below(6);
    const FileBytes packed = RandomBits(dice, 8 * ((groups * width) + kUnpackSlackBytes), 50);
    std::vector<uint32_t> expected(groups * 8);
    for (int64_t bit = 0; bit < groups * 8 * width; ++bit) {
      expected[bit / width] |= static_cast<uint32_t>(arrow::bit_util::GetBit(packed->data(), bit)) << (bit % width);
    }
    std::vector<uint32_t> unpacked(groups * 8);
    UnpackGroups(packed->data(), width, groups, unpacked.data());
    RC_ASSERT(unpacked == expected);
  });
}

TEST(ParquetCoding, RunsStayWithinTheirRoomAndReadBack) {
  CheckOnEveryTarget([](Dice& dice) {
    const int width = 1 + static_cast<int>(dice.Below(16));
    const std::vector<uint64_t> picks = dice.Picks(1 + dice.Below(1000), dice.OneOf({2, 1 << width}));
    std::vector<uint8_t> encoded(2 * MostHybridBytes(std::ssize(picks), width));
    const uint8_t* end = EncodeIndices(std::vector<uint16_t>(picks.begin(), picks.end()), width, encoded.data());
    RC_ASSERT(end + 16 - encoded.data() <= MostHybridBytes(std::ssize(picks), width));

    HybridDecoder decoder(Bytes(encoded.data(), end), width);
    std::vector<uint32_t> decoded(picks.size());
    const size_t first = dice.Below(std::ssize(picks));
    RC_ASSERT(decoder.ReadIndices(std::span(decoded).first(first)).ok());
    RC_ASSERT(decoder.ReadIndices(std::span(decoded).subspan(first)).ok());
    RC_ASSERT(std::ranges::equal(decoded, picks));
    std::array<uint32_t, 8> beyond{};
    RC_ASSERT(!decoder.ReadIndices(beyond).ok());
  });
}

// Gives input and output a little at a time.
std::optional<std::string> UnsnapInParts(Dice& dice, std::string_view packed, size_t size) {
  SnappyDecoder decoder(static_cast<int64_t>(size));
  std::vector<uint8_t> output(size);
  Bytes rest(reinterpret_cast<const uint8_t*>(packed.data()), packed.size());
  for (uint8_t* out = output.data(); out != output.data() + size;) {
    const auto part = [&](int64_t left) {
      return std::min(left, kSnappyStepBytes + dice.Below(dice.OneOf({9, 5000})));
    };
    const Bytes given = rest.first(part(std::ssize(rest)));
    Bytes in = given;
    uint8_t* next = decoder.Decode(in, output.data(), out, out + part(output.data() + size - out));
    if (next == nullptr || (next == out && in.size() == given.size())) return std::nullopt;
    rest = rest.subspan(given.size() - in.size());
    out = next;
  }
  return std::string(output.begin(), output.end());
}

TEST(ParquetCoding, SnappyAgreesWithLibrary) {
  EXPECT_TRUE(rc::check([] {
    Dice dice;
    const std::string plain = RandomColumn(dice)->data()->buffers.back()->ToString();
    std::string packed;
    snappy::Compress(plain.data(), plain.size(), &packed);
    RC_ASSERT(UnsnapInParts(dice, packed, plain.size()) == plain);

    packed[dice.Below(std::ssize(packed))] = static_cast<char>(dice.Bits());
    const std::optional<std::string> ours = UnsnapInParts(dice, packed, plain.size());
    std::string theirs;
    if (snappy::Uncompress(packed.data(), packed.size(), &theirs) && theirs.size() == plain.size())
      RC_ASSERT(ours == theirs);
  }));
}

TEST(ParquetCoding, LibraryReadsWhatWeWrite) {
  CheckOnEveryTarget([](Dice& dice) {
    const Column column = RandomColumn(dice);
    const FileBytes file = WriteWithOurs(dice, column, dice.OneOf({1, 1, 3}));
    RC_ASSERT(Identical(column, OpenWithLibrary(file)->ReadTable().ValueOrDie()->column(0)->chunks()));
  });
}

TEST(ParquetCoding, WeReadWhatLibraryWrites) {
  CheckOnEveryTarget([](Dice& dice) {
    const Column column = RandomColumn(dice);
    const auto pieces =
        ReadWithOurs(dice, WriteWithLibraryAnyhow(dice, column), 1 + column->length() * dice.OneOf({1, 99}));
    RC_ASSERT(pieces.status().ToString() == "OK");
    RC_ASSERT(Identical(column, *pieces));
  });
}

TEST(ParquetCoding, StatisticsAgreeWithLibrary) {
  CheckOnEveryTarget([](Dice& dice) {
    const Column column = RandomColumn(dice);
    RC_PRE(column->length() > 1);
    const Column second_half = column->Slice(column->length() / 2);
    parquet::WriterProperties::Builder properties;
    properties.enable_store_decimal_as_integer();
    const auto theirs = StatisticsOf(WriteWithLibrary(second_half, true, properties, column->length()), 0);
    const auto ours = StatisticsOf(WriteWithOurs(dice, column, 2), 1);
    RC_ASSERT(ours.null_count == second_half->null_count());
    if (!second_half->Equals(Column(second_half->Slice(0)))) {  // Only a NaN differs from itself.
      RC_ASSERT(!ours.has_min && !ours.has_max);
      return;
    }
    RC_ASSERT(ours.has_min == theirs.has_min && ours.has_max == theirs.has_max);
    RC_ASSERT((ours.is_min_value_exact.value_or(true) ? ours.min() == theirs.min() : ours.min() < theirs.min()));
    RC_ASSERT((ours.is_max_value_exact.value_or(true) ? ours.max() == theirs.max() : ours.max() > theirs.max()));
  });
}

TEST(ParquetCoding, DamageGivesAnErrorOrValidColumns) {
  CheckOnEveryTarget([](Dice& dice) {
    const Column column = RandomColumn(dice)->Slice(0, 500);
    std::string bytes =
        (dice.Below(2) == 0 ? WriteWithOurs(dice, column, 1) : WriteWithLibraryAnyhow(dice, column))->ToString();
    bytes[dice.Below(std::min(std::ssize(bytes), dice.OneOf<int64_t>({60, 1 << 20})))] = static_cast<char>(dice.Bits());
    const auto pieces = ReadWithOurs(dice, arrow::Buffer::FromString(bytes), 1 << 20);
    RC_ASSERT(pieces.ok() || pieces.status().message().starts_with("f"));
  });
}

}  // namespace
}  // namespace towline::parquet_format
