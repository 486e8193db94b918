#include "connectors/sift.h"

#include <arrow/buffer_builder.h>

#include "formats/csv/write_lines.h"

namespace towline {

Result<int64_t> Sift(const Rows& rows, const std::string& place, const std::function<Status(const Rows&)>& carry,
                     BadRows& bad_rows) {
  const Status carried = carry(rows);
  if (carried.ok()) return 0;
  if (FaultOf(carried) != Fault::kBadData) return carried;
  if (rows->num_rows() == 1) {
    ARROW_ASSIGN_OR_RAISE(std::string line, CsvLineOf(*rows));
    ARROW_RETURN_NOT_OK(bad_rows.Add({place, carried.message(), std::move(line)}, BadRows::Stage::kWriting));
    return 1;
  }
  const int64_t half = rows->num_rows() / 2;
  ARROW_ASSIGN_OR_RAISE(const int64_t first, Sift(rows->Slice(0, half), place, carry, bad_rows));
  ARROW_ASSIGN_OR_RAISE(const int64_t second, Sift(rows->Slice(half), place, carry, bad_rows));
  return first + second;
}

Status NotOfARow(const Status& status) {
  return FaultOf(status) == Fault::kBadData ? MakeError(Fault::kFatal, status.message()) : status;
}

Result<std::string> CsvLineOf(const arrow::RecordBatch& rows) {
  const Rows first = rows.Slice(0, 1);
  ARROW_ASSIGN_OR_RAISE(csv::LineWriter writer, csv::LineWriter::Make(*first->schema(), {}));
  arrow::BufferBuilder line;
  ARROW_RETURN_NOT_OK(writer.Load(*first));
  ARROW_RETURN_NOT_OK(writer.Append(0, line));
  return std::string(line.data_as<char>(), line.length() - 1);
}

}  // namespace towline
