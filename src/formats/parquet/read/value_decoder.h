// The part of decoding a flat column that depends on its type.
#pragma once

#include <arrow/array/data.h>
#include <parquet/schema.h>

#include <functional>
#include <memory>
#include <span>

#include "formats/parquet/bits.h"
#include "formats/parquet/read/column_decoder.h"

namespace towline::parquet_format {

inline Status TooFewValues() { return Failure("a page has fewer values than its header says"); }

// Gathers the values of one batch that are not NULL, and checks them. It trusts no length or count in a page.
class ValueDecoder {
 public:
  virtual ~ValueDecoder() = default;

  // `plain` is not kept.
  virtual Status SetDictionary(Bytes plain, int64_t entries) = 0;

  virtual Status StartBatch(int64_t most_values) = 0;

  // Takes `count` PLAIN values off the front of `plain`, or as many as it holds whole. Gives their number.
  virtual Result<int64_t> AddPlain(Bytes& plain, int64_t count) = 0;

  // All are within the dictionary.
  virtual Status AddEntries(std::span<const uint32_t> indices) = 0;

  // How many more values the batch can be given from the dictionary, and not grow far past `bytes`. 0 once it has that
  // size.
  virtual int64_t Room(int64_t bytes) const = 0;

  // The buffers after the validity bitmap. `present` has a bit for each row, and is empty where none is NULL.
  virtual Result<arrow::BufferVector> FinishBatch(int64_t rows, std::span<const uint64_t> present) = 0;
};

// How values of one size become Arrow's.
struct FixedLayout {
  Type type;
  int stored_width = 0;
  int width = 0;  // For booleans 1: they are packed at the end of a batch.
  std::function<Status(const uint8_t* stored, int64_t count, uint8_t* out)> convert;
};

// Empty for a column that is left to libparquet.
std::optional<FixedLayout> FixedLayoutOf(const parquet::ColumnDescriptor& column, const Type& file_type);

std::unique_ptr<ValueDecoder> MakeFixedDecoder(FixedLayout layout);

// For BYTE_ARRAY. With `text`, it refuses what is not UTF-8.
std::unique_ptr<ValueDecoder> MakeBytesDecoder(bool text);

// Gives the next `count` values of a page as PLAIN, with booleans as bytes. The result is valid until the next call.
using Transcoder = std::move_only_function<Result<Bytes>(int count)>;

// libparquet's decoders, for the encodings that are rare. It may throw.
Transcoder MakeTranscoder(const parquet::ColumnDescriptor& column, parquet::Encoding::type encoding, Bytes page,
                          int most_values);

}  // namespace towline::parquet_format
