#pragma once

#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/excel/cells.h"
#include "formats/excel/package.h"

namespace towline::excel {

struct Sheet {
  std::string name;
  std::string part;  // Empty for one that is a chart.
  bool hidden = false;
};

struct Cell {
  size_t column = 0;  // From 0.
  CellValue value;
};

struct Row {
  uint32_t number = 0;      // From 1.
  std::vector<Cell> cells;  // Those that are filled, from the left.
  Status fault;             // Of its first cell that cannot be read. It matters only if the row is wanted.
  size_t fault_column = 0;
};

// Holds the shared strings in memory, but no sheet.
class Workbook {
 public:
  static Result<Workbook> Open(const InputFile& file);

  int64_t bytes() const { return package_.bytes(); }
  const std::vector<Sheet>& sheets() const { return sheets_; }

  // The rows of one sheet that hold anything, parsed ahead on all cores. The workbook outlives it.
  class Rows {
   public:
    Rows(const Workbook& workbook, std::unique_ptr<PartElements> elements)
        : workbook_(workbook), elements_(std::move(elements)), cut_all_(!elements_) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    Result<std::optional<Row>> Next();

   private:
    Status ParseAhead();

    const Workbook& workbook_;
    std::unique_ptr<PartElements> elements_;
    bool cut_all_;
    std::deque<std::future<Result<std::deque<Row>>>> parsing_;
    std::deque<Row> ready_;
    uint32_t number_ = 0;
  };
  Result<std::unique_ptr<Rows>> Read(const Sheet& sheet) const;

 private:
  Status ReadStyles(const std::string& part);
  Status FillRow(pugi::xml_node element, Row& row) const;
  Result<CellValue> ValueOf(pugi::xml_node cell) const;

  Package package_;
  std::vector<Sheet> sheets_;
  bool from_1904_ = false;
  std::vector<Shown> styles_;
  std::string strings_;
  std::vector<size_t> string_starts_ = {0};
};

}  // namespace towline::excel
