// The part of encoding a flat column that depends on its type: PLAIN bytes, the dictionary and the statistics.
#pragma once

#include <arrow/array/data.h>
#include <arrow/buffer_builder.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <memory>
#include <span>

#include "core/status.h"
#include "formats/parquet/bits.h"

namespace towline::parquet_format {

// Rows are loaded in steps, and a dictionary is given up once it is full, so that indices always fit 16 bits.
inline constexpr int64_t kMostStepRows = 4 << 10;
inline constexpr int64_t kFullDictionaryEntries = 32 << 10;

struct Step {
  const arrow::ArrayData& column;
  int64_t offset = 0;  // Counted from the start of the column's buffers.
  int64_t rows = 0;
  int64_t values = 0;                 // Rows that are not NULL. At least one.
  std::span<const uint64_t> present;  // A bit for each row, with no others set. Unused where values == rows.
};

// Holds the state of one column chunk.
class ValueEncoder {
 public:
  virtual ~ValueEncoder() = default;

  // Takes a step's values for the one Write call that follows. Gives their size as PLAIN.
  virtual int64_t Load(const Step& step) = 0;

  // `page` ends with `earlier_values` values.
  virtual Status WritePlain(arrow::BufferBuilder& page, int64_t earlier_values) = 0;

  // Adds the values that are new to the dictionary.
  virtual void WriteIndices(uint16_t* out) = 0;

  virtual int64_t dictionary_entries() const = 0;

  // The dictionary as PLAIN.
  virtual Bytes dictionary_page() const = 0;

  // Writes the values behind `indices` as PLAIN.
  virtual Status WriteEntries(std::span<const uint16_t> indices, arrow::BufferBuilder& page) const = 0;

  // Gives the least and greatest value, and forgets the chunk.
  virtual parquet::EncodedStatistics Finish() = 0;
};

// For a type that is stored as BOOLEAN, INT32, INT64, FLOAT or DOUBLE. A table of `direct_slots` stands in for hashing
// where all integers lie that close together.
std::unique_ptr<ValueEncoder> MakeNumberEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column,
                                                int64_t direct_slots);

// For a type that is stored as BYTE_ARRAY or FIXED_LEN_BYTE_ARRAY.
std::unique_ptr<ValueEncoder> MakeBytesEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column);

}  // namespace towline::parquet_format
