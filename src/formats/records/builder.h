// Rows to Arrow columns. It notes where each cell's text lies, and then parses a column at a time.
#pragma once

#include <string>
#include <vector>

#include "core/batch.h"
#include "formats/records/layout.h"

namespace towline::records {

// One thread uses it at a time. After an error it is only destroyed. Its errors name the column but not the record.
class BatchBuilder {
 public:
  // All three outlive it. Rows come from `tree`, which must not change before Finish.
  BatchBuilder(const Layout& layout, const std::shared_ptr<arrow::Schema>& schema, const Tree& tree, Dialect dialect);

  Status Append(const Value& row);

  bool empty() const { return root_.size() == 0; }

  // Unrolled or sparse rows can take far more room than their text did.
  bool full() const { return bytes_ > 8 * kBatchBytes; }

  Result<Rows> Finish();

 private:
  // The cells of one Layout. Those at the end that are NULL may be missing.
  struct Cells {
    Cells(const Layout& of, std::string place);

    size_t size() const { return begins.size(); }
    void Add(uint32_t begin, uint32_t bytes) {
      begins.push_back(begin);
      sizes.push_back(bytes);
    }
    void PadTo(size_t count);

    const Layout* layout;
    Kinds plain_kinds;  // Those that are noted as they lie.
    std::vector<uint32_t> begins;
    std::vector<uint32_t> sizes;  // Of the text, or the number of a list's items.
    bool has_nulls = false;
    std::vector<Cells> children;
    std::string own_text;  // For kJson and kCast.
    std::string name;
  };

  Status AddMembers(Cells& object, const Value& value);
  Status AddOther(Cells& cells, const Value& value);
  Status AddItem(Cells& cells, size_t row, const Value& value);
  Status Mismatch(const Cells& cells, const Value& value) const;
  Result<std::shared_ptr<arrow::ArrayData>> Build(Cells& cells, size_t count);

  std::shared_ptr<arrow::Schema> schema_;
  const Tree& tree_;
  bool xml_;
  Cells root_;
  int64_t bytes_ = 0;
};

}  // namespace towline::records
