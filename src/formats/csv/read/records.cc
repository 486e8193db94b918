#include "formats/csv/read/records.h"

#include <simdutf.h>

#include <algorithm>
#include <cstring>

namespace towline::csv_read {

Status TextOrigin::Locate(size_t offset, const Status& error) const {
  ARROW_ASSIGN_OR_RAISE(const int64_t line, line_at(offset));
  return At(fmt::format("{}, line {}", path, line), error);
}

Status TextOrigin::EndlessRecord(size_t offset, State state, size_t stopped) const {
  if (state == State::kMalformed) {
    ARROW_ASSIGN_OR_RAISE(const int64_t line, line_at(stopped));
    return Locate(offset, BadData("a quote is not closed, or text follows the closing quote on line {}; give --escape "
                                  "if quotes inside a field are not doubled, or --quote none if they are plain text",
                                  line));
  }
  if (std::cmp_greater_equal(stopped - offset, kMostRecordBytes)) {
    return Locate(offset, BadData("the record is longer than {} MiB, or a quote is never closed; give --quote none if "
                                  "quotes are plain text",
                                  kMostRecordBytes >> 20));
  }
  if (state != State::kQuoted) return Locate(offset, BadData("the file ends in the --escape character"));
  return Locate(offset, BadData("a quote is never closed; close it, or give --quote none if quotes are plain text"));
}

Scan FieldEnds::Find(const Dialect& dialect, std::string_view text) {
  // In slices, so that the room follows the number of fields and not the size of a huge value.
  constexpr size_t kSliceBytes = 64 << 10;
  Scan scan;
  while (scan.position < text.size() && scan.state != State::kMalformed) {
    const size_t slice = std::min(kSliceBytes, text.size() - scan.position);
    if (const size_t needed = scan.fields + slice + kFieldEndSlack; needed > capacity_) {
      auto larger = std::make_unique_for_overwrite<uint32_t[]>(2 * needed);
      std::copy_n(ends_.get(), scan.fields, larger.get());
      ends_ = std::move(larger);
      capacity_ = 2 * needed;
    }
    ScanText(dialect, text.substr(0, scan.position + slice), scan, ends_.get());
  }
  return scan;
}

size_t RecordShape::block_bytes() const { return std::clamp<size_t>(width * size_t{2048}, 256 << 10, 2 << 20); }

Result<size_t> Records::Walk(const RecordShape& shape, std::span<char> text, const TextOrigin& origin,
                             const Visit& visit) {
  shape_ = shape;
  origin_ = &origin;
  block_offset_ = 0;
  size_t wanted = shape.block_bytes();
  while (block_offset_ < text.size()) {
    const size_t rest = text.size() - block_offset_;
    block_ = text.data() + block_offset_;
    scan_ = ends_.Find(shape.dialect, {block_, std::min(wanted, rest)});
    if (scan_.records > 0) {
      ARROW_RETURN_NOT_OK(CheckEncoding());
      ARROW_RETURN_NOT_OK(FindRows());
      if (rows() > 0 || !ragged_.empty()) ARROW_RETURN_NOT_OK(visit(*this));
      block_offset_ += scan_.records_end;
      wanted = shape.block_bytes();
    } else if (scan_.state == State::kMalformed) {
      return origin.EndlessRecord(block_offset_, scan_.state, block_offset_ + scan_.position);
    } else if (wanted < rest) {
      wanted *= 2;
    } else {
      break;
    }
  }
  return block_offset_;
}

Status Records::CheckEncoding() const {
  if (simdutf::validate_utf8(block_, scan_.records_end)) return Status::OK();
  const size_t position = simdutf::validate_utf8_with_errors(block_, scan_.records_end).count;
  return origin_->Locate(block_offset_ + position,
                         BadData("byte 0x{:02X} is not valid UTF-8; give the file's --encoding, such as windows-1252",
                                 static_cast<uint8_t>(block_[position])));
}

uint32_t Records::EndWithoutReturn(uint32_t begin, uint32_t end) const {
  if (PositionOf(end) != end || end == begin || block_[end - 1] != '\r' || block_[end] != '\n') [[likely]]
    return end;
  const std::string_view line(block_ + begin, end - 1 - begin);
  const Dialect& dialect = shape_.dialect;
  if (dialect.quote == '\0' && dialect.escape != '\0') {
    const size_t escapes = line.size() - (line.find_last_not_of(dialect.escape) + 1);
    if (escapes % 2 != 0) return end;
  }
  return (end - 1) | (scan_.has_quotes && block_[begin] == dialect.quote ? kAfterQuoteFlag : 0);
}

// Where each record's last field is where it should be, no record can be blank or ragged.
bool Records::FindRowsWithoutBlankLines() {
  const size_t width = shape_.width;
  if (scan_.fields < scan_.records * width) return false;
  const uint32_t* last_end = ends_.data() + width - 1;
  uint32_t before = -1;
  for (int64_t row = 0; row < scan_.records; ++row, last_end += width) {
    if (EndsField(*last_end)) return false;
    before_rows_[row] = std::exchange(before, *last_end);
  }
  rows_ = scan_.records;
  return true;
}

Status Records::FindRowsAmongBlankLines() {
  rows_ = 0;
  const uint32_t* ends = ends_.data();
  for (uint32_t begin = 0; begin < scan_.records_end;) {
    size_t fields = 1;
    while (EndsField(ends[fields - 1])) ++fields;
    const uint32_t end = PositionOf(ends[fields - 1]);
    const std::string_view line(block_ + begin, end - begin);
    if (std::cmp_equal(fields, shape_.width)) {
      std::memmove(ends_.data() + rows_ * fields, ends, fields * sizeof *ends);
      before_rows_[rows_++] = begin - 1;
    } else if (fields > 1 || line.find_first_not_of(" \t\r\x1A") != std::string_view::npos) {
      if (!shape_.sets_aside) return Ragged(begin, fields);
      ragged_.push_back({begin, end, fields});
    }
    ends += fields;
    begin = end + 1;
  }
  return Status::OK();
}

Status Records::FindRows() {
  const size_t room = arrow::bit_util::RoundUpToMultipleOf64(scan_.records);
  if (before_rows_.size() < room) {
    before_rows_.resize(room);
    begins_.resize(room);
    sizes_.resize(room);
    valid_.resize(room / 64);
  }
  panel_begin_ = panel_end_ = 0;
  ragged_.clear();
  if (shape_.sets_aside) as_written_.assign(block_, scan_.records_end);
  if (!FindRowsWithoutBlankLines()) ARROW_RETURN_NOT_OK(FindRowsAmongBlankLines());

  uint32_t* last_end = ends_.data() + shape_.width - 1;
  for (int64_t row = 0; row < rows_; ++row, last_end += shape_.width) {
    *last_end = EndWithoutReturn(PositionOf((shape_.width > 1 ? last_end[-1] : before_rows_[row]) + 1), *last_end);
  }
  return Status::OK();
}

Status Records::Ragged(uint32_t begin, size_t fields) const {
  const std::string_view rest(block_ + begin, scan_.records_end - begin);
  return origin_->Locate(block_offset_ + begin,
                         BadData("{} {}; correct the line, or give --delimiter, --skip-rows for lines "
                                 "above the table or --skip-footer for lines below it",
                                 Excerpt(rest.substr(0, rest.find_first_of("\r\n"))), RaggedReason(fields)));
}

std::string Records::RaggedReason(size_t fields) const {
  return fmt::format("has {} field{}, but the {} has {}", fields, fields == 1 ? "" : "s",
                     shape_.has_header ? "header" : "first row", shape_.width);
}

Records::Extent Records::ExtentOf(int64_t row) {
  return {PositionOf(before_rows_[row] + 1), PositionOf(ends_.data()[((row + 1) * shape_.width) - 1])};
}

Result<BadRow> Records::AsBadRow(const Extent& record, std::string reason) const {
  ARROW_ASSIGN_OR_RAISE(const int64_t line, origin_->line_at(block_offset_ + record.begin));
  std::string text = as_written_.substr(record.begin, record.end - record.begin);
  if (text.ends_with('\r')) text.pop_back();
  return BadRow{fmt::format("{}, line {}", origin_->path, line), std::move(reason), std::move(text)};
}

Status Records::Blank(int64_t row, TextCells& cells) {
  if (cells.null_count == 0) {
    ARROW_ASSIGN_OR_RAISE(cells.validity, arrow::AllocateEmptyBitmap(arrow::bit_util::RoundUpToMultipleOf64(rows_)));
    arrow::bit_util::SetBitsTo(cells.validity->mutable_data(), 0, rows_, true);
  }
  arrow::bit_util::ClearBit(cells.validity->mutable_data(), row);
  ++cells.null_count;
  sizes_[row] = 0;
  return Status::OK();
}

std::pair<const uint32_t*, const uint32_t*> Records::EndsAround(int column) {
  // A cache line of each row's ends, and the column before them.
  constexpr int kPanelColumns = 20;
  // An odd number of cache lines, so that the columns do not compete for the same cache sets.
  const size_t stride = arrow::bit_util::RoundUpToMultipleOf64(rows_) + 16;
  const int first_needed = std::max(column - 1, 0);
  if (first_needed < panel_begin_ || column >= panel_end_) {
    panel_begin_ = first_needed;
    panel_end_ = std::min(first_needed + kPanelColumns, shape_.width);
    const size_t columns = panel_end_ - panel_begin_;
    panel_.resize(std::max(panel_.size(), (columns + 3) * stride));
    EndsByColumn(ends_.data() + panel_begin_, shape_.width, rows_, columns, panel_.data(), stride);
  }
  const uint32_t* ends = panel_.data() + (column - panel_begin_) * stride;
  return {column == 0 ? before_rows_.data() : ends - stride, ends};
}

Result<TextCells> Records::Cells(int column, const NullRules& nulls) {
  const auto [ends_before, ends] = EndsAround(column);
  const auto is_quoted = [&](int64_t row) { return (ends[row] & kAfterQuoteFlag) != 0; };
  const ColumnCounts counts = FindContents(ends_before, ends, rows_, begins_.data(), sizes_.data(), valid_.data());
  TextCells cells{block_, begins_.data(), sizes_.data(), rows_, rows_ - counts.filled};

  if (nulls.text || (counts.quoted > 0 && cells.null_count > 0 && !nulls.every_empty)) {
    const std::string_view null_text = nulls.text ? std::string_view(*nulls.text) : "";
    cells.null_count = 0;
    for (int64_t row = 0; row < rows_; ++row) {
      const bool null = (cells[row] == null_text && !is_quoted(row)) || (nulls.every_empty && sizes_[row] == 0);
      arrow::bit_util::SetBitTo(reinterpret_cast<uint8_t*>(valid_.data()), row, !null);
      if (null) sizes_[row] = 0;
      cells.null_count += null ? 1 : 0;
    }
  }
  if (cells.null_count > 0) {
    ARROW_ASSIGN_OR_RAISE(cells.validity, arrow::AllocateBuffer(arrow::bit_util::RoundUpToMultipleOf64(rows_) / 8));
    std::memcpy(cells.validity->mutable_data(), valid_.data(), cells.validity->size());
  }

  const bool unquoted_escapes = shape_.dialect.quote == '\0';
  if (scan_.has_escapes && (counts.quoted > 0 || unquoted_escapes)) {
    for (int64_t row = 0; row < rows_; ++row) {
      if (unquoted_escapes || is_quoted(row))
        sizes_[row] = Unescape(shape_.dialect, block_ + begins_[row], sizes_[row]);
    }
  }
  return cells;
}

void Records::Rewrite(int64_t row, std::string_view text) {
  std::ranges::copy(text, block_ + begins_[row]);
  sizes_[row] = text.size();
}

Status Records::Locate(int64_t row, const Status& error) const {
  return origin_->Locate(block_offset_ + begins_[row], error);
}

}  // namespace towline::csv_read
