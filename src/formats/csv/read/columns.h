// The columns that are read: learns their types from records, and turns records into batches.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/csv/read/guess.h"
#include "formats/csv/read/records.h"
#include "formats/format.h"

namespace towline::csv_read {

// `positions` says, for each column, which field of a file's records holds it. Any thread may call what is const.
class Columns {
 public:
  // `request` outlives it. `all_names` are the file's, and `selected` their positions.
  Columns(const ReadRequest& request, char delimiter, const std::vector<std::string>& all_names,
          std::span<const int> selected);
  Columns(const Columns&) = delete;
  Columns& operator=(const Columns&) = delete;

  Status Learn(Records& records, std::span<const int> positions);

  enum class Seen {
    kSample,      // More can be learned, should a value not fit.
    kOnlySample,  // The source cannot be read twice.
    kEverything,
  };

  // Chooses the types from what it has learned.
  void Settle(Seen seen);

  // Whether it should learn from every record before any is decoded.
  bool NeedsEverything() const;

  // Whether what it has settled would read a number such as 1.234 differently under the other mark.
  bool DependsOnDecimalMark() const;

  // Fails where values can be read in two ways, and notes what was chosen.
  Status Explain(RunContext& context) const;

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // With `misfits`, a value that its stated type cannot hold becomes NULL, and its row is listed with the reason.
  using Misfits = std::map<int64_t, std::string>;
  Result<Rows> Decode(Records& records, std::span<const int> positions, Misfits* misfits) const;

 private:
  ColumnProfile NewProfile(Type stated) const { return {request_.options, date_formats_, std::move(stated)}; }
  GuessSetting Setting() const { return {request_.options, delimiter_, request_.hints.text_target}; }
  bool AwaitsValues(size_t column) const;
  Result<std::shared_ptr<arrow::ArrayData>> Parse(size_t column, const TextCells& cells, Records& records,
                                                  int64_t& misfit) const;
  Status Misfit(size_t column, std::string_view value, const Status& error) const;

  const ReadRequest& request_;
  char delimiter_;
  std::vector<DateFormat> date_formats_;
  std::vector<std::string> names_;
  std::vector<NullRules> nulls_;
  std::vector<ColumnProfile> profiles_;

  Seen seen_ = Seen::kSample;
  std::vector<ColumnReading> readings_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace towline::csv_read
