#include "formats/excel/workbook.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>

#include "formats/bytes/jobs.h"

namespace towline::excel {
namespace {

using records::Kind;

constexpr size_t kSheetColumns = 16384;

struct Relation {
  std::string id;
  std::string kind;  // The last word of its type.
  std::string part;
};

// `owner` is empty for the package itself.
Result<std::vector<Relation>> RelationsOf(const Package& package, const std::filesystem::path& owner) {
  std::vector<Relation> relations;
  const std::filesystem::path folder = owner.parent_path();
  const std::string part = folder / "_rels" / (owner.filename() += ".rels");
  ARROW_RETURN_NOT_OK(package.ForEach(part, {"Relationships", "Relationship"}, [&](pugi::xml_node relation) {
    const std::string type = relation.attribute("Type").value();
    relations.emplace_back(relation.attribute("Id").value(), type.substr(type.rfind('/') + 1),
                           (folder / relation.attribute("Target").value()).lexically_normal().relative_path());
  }));
  return relations;
}

std::string PartOfKind(const std::vector<Relation>& relations, std::string_view kind) {
  const auto found = std::ranges::find(relations, kind, &Relation::kind);
  return found == relations.end() ? "" : found->part;
}

std::string ColumnLetters(size_t column) {
  return (column < 26 ? "" : ColumnLetters(column / 26 - 1)) + static_cast<char>('A' + column % 26);
}

// 1 for "A7". 0 where the cell does not say.
size_t ColumnNumber(std::string_view reference) {
  size_t number = 0;
  for (const char c : reference.substr(0, 4)) {
    if (c >= 'A' && c <= 'Z') number = 26 * number + (c - 'A' + 1);
  }
  return number;
}

}  // namespace

Result<Workbook> Workbook::Open(const InputFile& file) {
  Workbook book;
  ARROW_ASSIGN_OR_RAISE(book.package_, Package::Open(file));
  ARROW_ASSIGN_OR_RAISE(std::vector<Relation> relations, RelationsOf(book.package_, ""));
  const std::string main = PartOfKind(relations, "officeDocument");
  if (!main.ends_with(".xml")) return BadData("it is not an .xlsx workbook; save it as one");
  ARROW_ASSIGN_OR_RAISE(relations, RelationsOf(book.package_, main));
  ARROW_RETURN_NOT_OK(book.package_.ForEach(main, {"workbook"}, [&](pugi::xml_node root) {
    book.from_1904_ = ChildNamed(root, "workbookPr").attribute("date1904").as_bool();
    for (const pugi::xml_node sheet : ChildNamed(root, "sheets").children()) {
      if (!IsNamed(sheet, "sheet")) continue;
      const auto id = sheet.find_attribute([](pugi::xml_attribute own) { return xml::LocalName(own.name()) == "id"; });
      const auto relation = std::ranges::find(relations, std::string_view(id.value()), &Relation::id);
      const bool cells = relation != relations.end() && relation->kind == "worksheet";
      book.sheets_.emplace_back(sheet.attribute("name").value(), cells ? relation->part : "",
                                std::string_view(sheet.attribute("state").as_string("visible")) != "visible");
    }
  }));
  if (book.sheets_.empty()) return BadData("it has no sheets, or is not a workbook");

  if (const std::string part = PartOfKind(relations, "styles"); !part.empty())
    ARROW_RETURN_NOT_OK(book.ReadStyles(part));
  if (const std::string part = PartOfKind(relations, "sharedStrings"); !part.empty()) {
    ARROW_RETURN_NOT_OK(book.package_.ForEach(part, {"sst", "si"}, [&](pugi::xml_node string) {
      AppendRichText(string, book.strings_);
      book.string_starts_.push_back(book.strings_.size());
    }));
  }
  return book;
}

Status Workbook::ReadStyles(const std::string& part) {
  return package_.ForEach(part, {"styleSheet"}, [&](pugi::xml_node root) {
    std::map<int, Shown> own_formats;
    for (const pugi::xml_node format : ChildNamed(root, "numFmts").children()) {
      if (!IsNamed(format, "numFmt")) continue;
      own_formats[format.attribute("numFmtId").as_int()] = ShownByFormatCode(format.attribute("formatCode").value());
    }
    for (const pugi::xml_node style : ChildNamed(root, "cellXfs").children()) {
      if (!IsNamed(style, "xf")) continue;
      const int id = style.attribute("numFmtId").as_int();
      styles_.push_back(own_formats.contains(id) ? own_formats[id] : ShownByBuiltInFormat(id));
    }
  });
}

Result<CellValue> Workbook::ValueOf(pugi::xml_node cell) const {
  const std::string_view type = cell.attribute("t").as_string("n");
  const pugi::xml_node stored = ChildNamed(cell, "v");
  const std::string_view text = stored.child_value();
  CellValue value;
  if (const pugi::xml_node string = type == "inlineStr" ? ChildNamed(cell, "is") : pugi::xml_node()) {
    AppendRichText(string, value.text);
  } else if (type == "str" && stored) {
    AppendCellText(stored, value.text);
  } else if (text.empty()) {
    if (!ChildNamed(cell, "f")) return value;
    return BadData("its formula has no saved result; open the workbook in a spreadsheet program and save it");
  } else if (type == "n") {
    const size_t style = cell.attribute("s").as_uint();
    auto number = NumberCell(text, style < styles_.size() ? styles_[style] : Shown::kNumber, from_1904_);
    if (!number) return BadData("{} is stored as a number, but is none", Excerpt(text));
    return *std::move(number);
  } else if (type == "s") {
    size_t index = string_starts_.size();
    if (std::from_chars(text.begin(), text.end(), index).ptr != text.end() || index >= string_starts_.size() - 1) {
      return BadData("the workbook has no shared string {}", Excerpt(text));
    }
    value.text.assign(strings_, string_starts_[index], string_starts_[index + 1] - string_starts_[index]);
  } else if (type == "b") {
    return CellValue{Kind::kBool, stored.text().as_bool() ? "true" : "false"};
  } else if (type == "d") {
    return IsoDateCell(text);
  } else {
    value.text = text;
  }
  value.kind = value.text.empty() ? Kind::kBlank : Kind::kString;
  return value;
}

Status Workbook::FillRow(pugi::xml_node element, Row& row) const {
  size_t next_column = 0;
  for (const pugi::xml_node cell : element.children()) {
    if (!IsNamed(cell, "c")) continue;
    const size_t number = ColumnNumber(cell.attribute("r").value());
    const size_t column = number == 0 ? next_column : number - 1;
    Result<CellValue> value =
        column < next_column || column >= kSheetColumns ? BadData("it is out of place") : ValueOf(cell);
    if (!value.ok()) {
      row.fault_column = column;
      return value.status();
    }
    if (value->kind != Kind::kNull) row.cells.emplace_back(column, *std::move(value));
    next_column = column + 1;
  }
  return Status::OK();
}

Workbook::Rows::~Rows() {
  for (const auto& job : parsing_) job.wait();
}

Status Workbook::Rows::ParseAhead() {
  while (!cut_all_ && parsing_.size() < JobsAhead()) {
    ARROW_ASSIGN_OR_RAISE(std::optional<xml::Elements> some, elements_->Next());
    cut_all_ = !some;
    if (cut_all_) break;
    parsing_.push_back(Submit([this, text = *std::move(some)]() -> Result<std::deque<Row>> {
      std::deque<Row> rows;
      ARROW_RETURN_NOT_OK(elements_->ForEach(text, [&](pugi::xml_node element) {
        Row& row = rows.emplace_back(element.attribute("r").as_uint());
        row.fault = workbook_.FillRow(element, row);
      }));
      return rows;
    }));
  }
  return Status::OK();
}

Result<std::optional<Row>> Workbook::Rows::Next() {
  while (true) {
    if (ready_.empty()) {
      ARROW_RETURN_NOT_OK(ParseAhead());
      if (parsing_.empty()) return std::nullopt;
      auto job = std::move(parsing_.front());
      parsing_.pop_front();
      ARROW_ASSIGN_OR_RAISE(ready_, job.get());
      continue;
    }
    Row row = std::move(ready_.front());
    ready_.pop_front();
    row.number = number_ = row.number == 0 ? number_ + 1 : row.number;
    if (!row.fault.ok())
      row.fault = At(fmt::format("cell {}{}", ColumnLetters(row.fault_column), row.number), row.fault);
    const auto filled = [](const Cell& cell) { return cell.value.kind != Kind::kBlank; };
    if (!row.fault.ok() || std::ranges::any_of(row.cells, filled)) return row;
  }
}

Result<std::unique_ptr<Workbook::Rows>> Workbook::Read(const Sheet& sheet) const {
  if (sheet.part.empty()) return std::make_unique<Rows>(*this, nullptr);
  ARROW_ASSIGN_OR_RAISE(auto elements, package_.Read(sheet.part, {"worksheet", "sheetData", "row"}));
  return std::make_unique<Rows>(*this, std::move(elements));
}

}  // namespace towline::excel
