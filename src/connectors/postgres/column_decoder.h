#pragma once

#include <arrow/array/data.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "connectors/postgres/odd_values.h"
#include "connectors/postgres/pg_type.h"

namespace towline::postgres {

// Where each of some rows' next field starts.
using Cursors = std::span<const char*>;

// Makes one array from fields in binary form. Rows come a tile at a time, and every column takes its turn at a tile
// while that is in the core's nearest cache. Within a column, no field waits for the length of another.
class ColumnDecoder {
 public:
  static constexpr size_t kTileRows = 64;  // A word of the validity bitmap.

  // No field passes `limit`, after which RowBlock::kPaddingBytes may be read.
  static Result<std::unique_ptr<ColumnDecoder>> Make(const PgType& pg_type, const Type& type, int64_t rows,
                                                     const char* limit);
  virtual ~ColumnDecoder() = default;

  // Moves each cursor past its field. Only the last tile may be short.
  virtual Status Take(Cursors tile) = 0;

  virtual Result<std::shared_ptr<arrow::ArrayData>> Finish() = 0;

  // The values that the array could not hold. Complete after Finish.
  const std::vector<OddValue>& odd_values() const { return odd_values_; }

 protected:
  std::vector<OddValue> odd_values_;
};

Status MalformedValue();

}  // namespace towline::postgres
