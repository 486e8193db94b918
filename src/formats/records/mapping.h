// Records to rows, as --unroll and --path ask.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/spec.h"
#include "formats/records/path.h"
#include "formats/records/tree.h"

namespace towline::records {

// One thread uses it at a time. Each worker has a copy.
class Mapping {
 public:
  // A row is an object whose keys are column names. It is valid during the call.
  using TakeRow = std::function<Status(const Value& row)>;

  // Fails with kUsage.
  static Result<Mapping> Make(const FileOptions& options, Dialect dialect);

  Status ForEachRow(const Value& record, const TakeRow& take);

  // The columns that --path names.
  std::vector<std::string> columns() const;

  // The options whose paths have led to nothing in any record so far, as the user wrote them.
  std::vector<std::string> unmatched() const;

 private:
  struct Route {
    std::string option;
    std::string column;
    Path steps;
    bool from_item = false;  // The steps start at the unrolled item, not at the record.
    bool matched = false;
  };

  Status AddRoute(const std::string& text);
  Result<const Value*> Follow(const Value* value, Route& route) const;
  Status MakeRow(const Value& record, const Value* item, const TakeRow& take);
  void Flatten(const Value& value, size_t depth, const Value* item);
  void AddCell(std::string_view column, const Value& value);

  Dialect dialect_ = Dialect::kJson;
  std::optional<Route> unroll_;
  std::vector<Route> routes_;
  std::vector<Value> row_;
  std::string name_;
  std::set<std::string> names_;
};

Status RepeatedKey(std::string_view key);

}  // namespace towline::records
