// Arrow batches to COPY rows. It knows nothing of sockets.
#pragma once

#include <arrow/type.h>

#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/pg_type.h"
#include "core/batch.h"

namespace towline::postgres {

struct LoadColumn {
  std::string name;  // In the table.
  PgType type;
  int position = 0;        // In the batch.
  bool same_type = false;  // Its values were read from a column of this type.
};

// A COPY is all binary or all text. It is binary unless the server has to parse some column.
bool LoadsAsBinary(const std::vector<LoadColumn>& columns, const arrow::Schema& schema);

// For one thread.
class Encoder {
 public:
  Encoder(const std::vector<LoadColumn>& columns, bool binary) : columns_(columns), binary_(binary) {}

  // Conforms each column first. The bytes are valid until the next call.
  Result<std::string_view> Encode(const arrow::RecordBatch& batch);

 private:
  Result<char*> Reserve(int64_t bytes);
  Result<std::string_view> EncodeBinary(const arrow::ArrayVector& arrays, int64_t rows);
  Result<std::string_view> EncodeText(const arrow::ArrayVector& arrays, int64_t rows);

  const std::vector<LoadColumn>& columns_;
  bool binary_;
  std::unique_ptr<arrow::Buffer> buffer_;
};

}  // namespace towline::postgres
