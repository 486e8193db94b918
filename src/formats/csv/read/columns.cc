#include "formats/csv/read/columns.h"

#include <arrow/type_traits.h>

#include <algorithm>

#include "types/match.h"
#include "types/number_text.h"
#include "types/parse_digits.h"
#include "types/parse_time.h"

namespace towline::csv_read {
namespace {

bool IsText(const Type& type) { return type->id() == arrow::Type::STRING; }

// Keeps every digit as it was written, which a decimal type would not for 1,5 beside 1,25.
Status RespellNumbers(const TextCells& cells, const ParseRules& rules, Records& records, int64_t& misfit) {
  std::string standard;
  for (int64_t row = 0; row < cells.count; ++row) {
    if (cells.IsNull(row)) continue;
    std::string_view value = cells[row];
    if (!rules.guessed) {
      value.remove_prefix(std::min(value.size(), value.find_first_not_of(' ')));
      value = value.substr(0, value.find_last_not_of(' ') + 1);
    }
    WrittenNumber number;
    if (!ScanNumber(value, rules.spelling.decimal, rules.grouped, number) || (rules.guessed && !number.plain)) {
      // PostgreSQL writes money as $1,234.50, and reads it again.
      const bool is_money = !rules.guessed && rules.spelling.decimal == '.' && value.contains('$');
      if (is_money || ScanNonFinite(value, rules.guessed)) continue;
      misfit = row;
      return BadData("{} does not fit the numbers", Excerpt(value));
    }
    if (rules.spelling.decimal == '.' && !number.grouped) continue;
    standard.assign(value.data(), number.whole.data());
    std::ranges::copy_if(number.whole, std::back_inserter(standard), parse::IsDigit);
    standard.append(number.whole.end(), value.end());
    std::ranges::replace(standard, rules.spelling.decimal, '.');
    records.Rewrite(row, standard);
  }
  return Status::OK();
}

Status CheckUnboundedMoments(const TextCells& cells, int64_t& misfit) {
  for (int64_t row = 0; row < cells.count; ++row) {
    if (Moment moment; cells.IsNull(row) || IsEndOfTime(cells[row]) || ScanMoment(cells[row], "", moment)) continue;
    misfit = row;
    return BadData("{} does not fit the dates", Excerpt(cells[row]));
  }
  return Status::OK();
}

}  // namespace

Columns::Columns(const ReadRequest& request, char delimiter, const std::vector<std::string>& all_names,
                 std::span<const int> selected)
    : request_(request), delimiter_(delimiter), date_formats_(DateFormatsFor(request.options)) {
  std::vector<Type> stated(all_names.size());
  for (const auto& [name, type] : request.hints.types) {
    const std::optional<int> position = FindColumn(all_names, name);
    if (!position || (stated[*position] && all_names[*position] != name)) continue;
    // What no kernel reads travels as text, for the cast or the target to read.
    stated[*position] = type->id() == arrow::Type::NA || arrow::is_nested(type->id()) ? arrow::utf8() : type;
  }
  for (const int position : selected) {
    const Type type = !stated[position] && request.options.all_text ? arrow::utf8() : stated[position];
    names_.push_back(all_names[position]);
    nulls_.push_back(
        {request.options.null_text, type && (!arrow::is_base_binary_like(type->id()) || IsNumberText(*type))});
    profiles_.push_back(NewProfile(type));
  }
}

Status Columns::Learn(Records& records, std::span<const int> positions) {
  for (size_t column = 0; column < profiles_.size() && records.rows() > 0; ++column) {
    if (profiles_[column].IsFinal()) continue;
    ARROW_ASSIGN_OR_RAISE(const TextCells cells, records.Cells(positions[column], nulls_[column]));
    profiles_[column].Add(cells);
  }
  return Status::OK();
}

void Columns::Settle(Seen seen) {
  seen_ = seen;
  readings_ = ChooseReadings(profiles_, Setting());
  arrow::FieldVector fields;
  for (size_t column = 0; column < names_.size(); ++column) {
    fields.push_back(arrow::field(names_[column], readings_[column].type));
  }
  schema_ = arrow::schema(std::move(fields));
}

bool Columns::AwaitsValues(size_t column) const {
  const ColumnProfile& profile = profiles_[column];
  return seen_ == Seen::kSample && !request_.hints.text_target && !profile.has_values && !profile.has_empty &&
         !profile.stated;
}

bool Columns::NeedsEverything() const {
  if (seen_ != Seen::kSample) return false;
  for (size_t column = 0; column < readings_.size(); ++column) {
    const ColumnReading& reading = readings_[column];
    const bool may_widen =
        AwaitsValues(column) || reading.respelled || (!IsText(reading.type) && !profiles_[column].IsFinal());
    if (reading.unsettled || !reading.doubt.empty() || (request_.hints.settle_types && may_widen)) return true;
  }
  return false;
}

bool Columns::DependsOnDecimalMark() const {
  return std::ranges::any_of(readings_, [](const ColumnReading& reading) {
    const arrow::Type::type id = reading.type->id();
    return reading.respelled || reading.rules.grouped || arrow::is_decimal(id) || arrow::is_floating(id);
  });
}

Status Columns::Explain(RunContext& context) const {
  for (size_t column = 0; column < readings_.size(); ++column) {
    const ColumnReading& reading = readings_[column];
    const std::string& name = names_[column];
    if (!reading.note.empty()) context.Note(fmt::format("column {}: {}", name, reading.note));
    if (reading.doubt.empty()) continue;
    if (!request_.hints.text_target || profiles_[column].stated) {
      return BadData("{}: column {}: {}, or --type {}=text", request_.files.front().path, name, reading.doubt, name);
    }
    context.Note(fmt::format("column {} is copied as written: {}", name, reading.doubt));
  }
  return Status::OK();
}

Result<Rows> Columns::Decode(Records& records, std::span<const int> positions, Misfits* misfits) const {
  arrow::ArrayDataVector arrays;
  arrays.reserve(readings_.size());
  for (size_t column = 0; column < readings_.size(); ++column) {
    ARROW_ASSIGN_OR_RAISE(TextCells cells, records.Cells(positions[column], nulls_[column]));
    int64_t misfit = -1;
    auto array = Parse(column, cells, records, misfit);
    while (misfit >= 0) {
      const Status error = Misfit(column, cells[misfit], array.status());
      if (misfits == nullptr || FaultOf(error) != Fault::kBadData || !profiles_[column].stated) {
        return records.Locate(misfit, error);
      }
      misfits->try_emplace(misfit, fmt::format("column {}: {}", names_[column], array.status().message()));
      ARROW_RETURN_NOT_OK(records.Blank(std::exchange(misfit, -1), cells));
      array = Parse(column, cells, records, misfit);
    }
    ARROW_RETURN_NOT_OK(array);
    arrays.push_back(*std::move(array));
  }
  return arrow::RecordBatch::Make(schema_, records.rows(), std::move(arrays));
}

Result<std::shared_ptr<arrow::ArrayData>> Columns::Parse(size_t column, const TextCells& cells, Records& records,
                                                         int64_t& misfit) const {
  const ColumnReading& reading = readings_[column];
  if (reading.respelled) ARROW_RETURN_NOT_OK(RespellNumbers(cells, reading.rules, records, misfit));
  if (reading.unbounded_moments) ARROW_RETURN_NOT_OK(CheckUnboundedMoments(cells, misfit));
  if (AwaitsValues(column) && cells.null_count < cells.count) {
    ColumnProfile profile = NewProfile(nullptr);
    profile.Add(cells);
    if (!profile.IsFinal() && !profile.has_empty) {
      misfit = 0;
      while (cells.IsNull(misfit)) ++misfit;
      return BadData("{} does not fit the empty column", Excerpt(cells[misfit]));
    }
  }
  return ParseCells(cells, reading.type, reading.rules, misfit);
}

Status Columns::Misfit(size_t column, std::string_view value, const Status& error) const {
  const std::string& name = names_[column];
  const Fault learnable = seen_ == Seen::kEverything ? Fault::kBadData : Fault::kWidened;
  const Type& stated = profiles_[column].stated;
  if (!stated) {
    return MakeError(learnable, fmt::format("column {0}: {1} that the first rows suggested; give --type {0}=text, or "
                                            "another type that holds every value",
                                            name, error.message()));
  }

  // The first rows may not have shown the spelling.
  ColumnProfile profile = NewProfile(stated);
  profile.Add(value);
  const ColumnReading alone = ChooseReadings({&profile, 1}, Setting()).front();
  const bool other_spelling =
      !alone.doubt.empty() || !alone.note.empty() || alone.rules.grouped || profile.has_unbounded;
  std::string_view options = "--null if it stands for NULL, or another --type";
  if (profile.point.possible || profile.comma.possible) options = "--decimal, --null or another --type";
  if (profile.moments.formats != 0) options = "--date-format, --null or another --type";
  return MakeError(other_spelling ? learnable : Fault::kBadData,
                   fmt::format("column {}: {}; correct it, or give {}", name, error.message(), options));
}

}  // namespace towline::csv_read
