// One sheet as records: its header, and the rows between that and its footer.
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <ranges>
#include <set>

#include "formats/excel/excel.h"
#include "formats/excel/workbook.h"
#include "formats/records/source.h"
#include "types/match.h"

namespace towline {
namespace excel {
namespace {

using records::Kind;

class SheetPiece final : public records::Piece {
 public:
  explicit SheetPiece(std::string_view sheet) : sheet_(sheet) {}

  records::Tree& rows() { return rows_; }
  int64_t bytes() const override {
    return std::ssize(rows_.own_text) + std::ssize(rows_.values) * sizeof(records::Value);
  }

  Status Parse(records::Tree& tree) const override {
    tree.text = rows_.text;
    tree.values = rows_.values;
    tree.records = rows_.records;
    return Status::OK();
  }

  std::string Place(uint32_t position) const override {
    return fmt::format("sheet {}, row {}", Excerpt(sheet_), position);
  }

 private:
  std::string_view sheet_;
  records::Tree rows_;
};

Result<const Sheet*> SheetNamed(const Workbook& workbook, const std::string& wanted) {
  std::vector<std::string> names;
  for (const Sheet& sheet : workbook.sheets()) names.push_back(sheet.name);
  if (const std::optional<int> named = FindColumn(names, wanted)) return &workbook.sheets()[*named];
  size_t number = 0;
  const char* end = wanted.data() + wanted.size();
  if (std::from_chars(wanted.data(), end, number).ptr == end && number - 1 < names.size())
    return &workbook.sheets()[number - 1];
  return BadData("--sheet: there is no sheet {}; there are {}", Excerpt(wanted),
                 fmt::join(names | std::views::transform(Excerpt), ", "));
}

// The first that is filled, and visible if any is.
Result<const Sheet*> DefaultSheet(const Workbook& workbook, RunContext& context) {
  std::vector<const Sheet*> filled;
  if (workbook.sheets().size() == 1) return workbook.sheets().data();
  for (const Sheet& sheet : workbook.sheets()) {
    ARROW_ASSIGN_OR_RAISE(const auto rows, workbook.Read(sheet));
    ARROW_ASSIGN_OR_RAISE(const std::optional<Row> first, rows->Next());
    if (first) filled.push_back(&sheet);
  }
  if (filled.empty()) return workbook.sheets().data();
  std::ranges::stable_sort(filled, {}, &Sheet::hidden);
  if (filled.size() > 1) {
    const auto name = [](const Sheet* sheet) { return Excerpt(sheet->name); };
    context.Note(fmt::format("only the sheet {} is read, not {}; --sheet picks another", name(filled[0]),
                             fmt::join(filled | std::views::drop(1) | std::views::transform(name), ", ")));
  }
  return filled[0];
}

class SheetStream final : public records::PieceStream {
 public:
  SheetStream(std::shared_ptr<const Workbook> workbook, const FileOptions& options, RunContext& context)
      : shared_workbook_(std::move(workbook)), workbook_(*shared_workbook_), options_(options), context_(context) {}

  Status Start() {
    ARROW_ASSIGN_OR_RAISE(
        sheet_, options_.sheet.empty() ? DefaultSheet(workbook_, context_) : SheetNamed(workbook_, options_.sheet));
    ARROW_ASSIGN_OR_RAISE(rows_, workbook_.Read(*sheet_));
    // So that columns without a header come in their places.
    constexpr int64_t kRowsToLookAt = 100;
    ARROW_ASSIGN_OR_RAISE(const int64_t ready, ReadAhead(kRowsToLookAt));
    if (ready > 0 && options_.header) ARROW_RETURN_NOT_OK(NameColumns(ahead_.front()));
    for (const Row& row : ahead_ | std::views::take(ready)) {
      for (const Cell& cell : row.cells) {
        if (cell.value.kind != Kind::kBlank) NameOf(cell.column);
      }
    }
    if (ready > 0 && options_.header) ahead_.pop_front();
    return Status::OK();
  }

  std::vector<std::string> columns() const override {
    return std::views::values(names_) | std::ranges::to<std::vector>();
  }

  Result<std::unique_ptr<records::Piece>> Next() override {
    auto piece = std::make_unique<SheetPiece>(sheet_->name);
    records::Tree& tree = piece->rows();
    for (; std::cmp_less(piece->bytes(), records::kPieceBytes); ahead_.pop_front()) {
      ARROW_ASSIGN_OR_RAISE(const int64_t ready, ReadAhead(1));
      if (ready == 0) break;
      const Row& row = ahead_.front();
      ARROW_RETURN_NOT_OK(FaultIn(row));
      const size_t object = tree.Open("", Kind::kObject);
      tree.records.push_back({static_cast<uint32_t>(object), row.number});
      for (const auto& [column, value] : row.cells) {
        if (value.kind == Kind::kBlank && !names_.contains(column)) continue;
        const bool null =
            (value.kind == Kind::kString || value.kind == Kind::kBlank) && value.text == options_.null_text;
        tree.AddScalar(NameOf(column), null ? Kind::kNull : value.kind, value.text);
      }
      tree.Close(object);
    }
    if (tree.records.empty()) return nullptr;
    tree.Seal();
    return piece;
  }

  int64_t bytes_read() const override { return workbook_.bytes(); }

 private:
  // Returns how many rows are waiting that cannot be part of the footer.
  Result<int64_t> ReadAhead(int64_t wanted) {
    while (std::ssize(ahead_) - options_.skip_footer < wanted) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      ARROW_ASSIGN_OR_RAISE(std::optional<Row> row, rows_->Next());
      if (!row) break;
      if (!options_.skip_rows || row->number > *options_.skip_rows) ahead_.push_back(*std::move(row));
    }
    return std::max<int64_t>(std::ssize(ahead_) - options_.skip_footer, 0);
  }

  Status FaultIn(const Row& row) const {
    return row.fault.ok() ? Status::OK() : BadData("sheet {}, {}", Excerpt(sheet_->name), row.fault.message());
  }

  Status NameColumns(const Row& header) {
    ARROW_RETURN_NOT_OK(FaultIn(header));
    header_row_ = header.number;
    for (const auto& [column, value] : header.cells) {
      if (!value.text.empty() && taken_.insert(value.text).second) names_[column] = value.text;
    }
    for (const auto& [column, value] : header.cells) {
      if (value.text.empty() || names_.contains(column)) continue;
      context_.Note(
          fmt::format("column {} has the name of another, and is called {}", column + 1, MakeName(column, value.text)));
    }
    return Status::OK();
  }

  const std::string& MakeName(size_t column, const std::string& base) {
    std::string name = base;
    for (int number = 2; !taken_.insert(name).second; ++number) name = fmt::format("{}_{}", base, number);
    return names_[column] = std::move(name);
  }

  const std::string& NameOf(size_t column) {
    if (const auto named = names_.find(column); named != names_.end()) return named->second;
    if (options_.header) {
      context_.Note(
          fmt::format("columns that have no name in row {0} are called by their numbers; if that row is a "
                      "title, use --skip-rows {0}",
                      header_row_));
    }
    if (!options_.header && !options_.unnamed_prefix.empty()) {
      return MakeName(column, options_.unnamed_prefix + std::to_string(column));
    }
    return MakeName(column, fmt::format("column{}", column + 1));
  }

  std::shared_ptr<const Workbook> shared_workbook_;
  const Workbook& workbook_;
  const FileOptions& options_;
  RunContext& context_;
  const Sheet* sheet_ = nullptr;
  std::unique_ptr<Workbook::Rows> rows_;
  std::deque<Row> ahead_;
  uint32_t header_row_ = 0;
  std::map<size_t, std::string> names_;  // Pieces point at them.
  std::set<std::string> taken_;
};

class ExcelFormat final : public records::RecordFormat {
 public:
  ExcelFormat(FileOptions options, RunContext& context) : options_(std::move(options)), context_(context) {}

  records::Dialect dialect() const override { return records::Dialect::kExcel; }

  Result<std::unique_ptr<records::PieceStream>> Open(const InputFile& file) override {
    std::shared_ptr<const Workbook> workbook = &file == first_file_ ? first_workbook_ : nullptr;
    if (!workbook) {
      ARROW_ASSIGN_OR_RAISE(Workbook opened, Workbook::Open(file));
      workbook = std::make_shared<const Workbook>(std::move(opened));
    }
    if (first_file_ == nullptr) {
      first_file_ = &file;
      first_workbook_ = workbook;
    }
    auto stream = std::make_unique<SheetStream>(std::move(workbook), options_, context_);
    ARROW_RETURN_NOT_OK(stream->Start());
    return stream;
  }

 private:
  FileOptions options_;
  RunContext& context_;

  // It is opened twice, first for the types, and its shared strings take long to read.
  const InputFile* first_file_ = nullptr;
  std::shared_ptr<const Workbook> first_workbook_;
};

}  // namespace
}  // namespace excel

Result<std::unique_ptr<Source>> OpenExcelSource(ReadRequest request, RunContext& context) {
  auto format = std::make_unique<excel::ExcelFormat>(request.options, context);
  return OpenRecordSource(std::move(request), std::move(format), context);
}

}  // namespace towline
