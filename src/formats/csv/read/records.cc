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
      if (rows() > 0) ARROW_RETURN_NOT_OK(visit(*this));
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
  if (end == begin || block_[end - 1] != '\r' || block_[end] != '\n') return end;
  if (shape_.dialect.quote != '\0' || shape_.dialect.escape == '\0') return end - 1;
  const std::string_view before(block_ + begin, end - 1 - begin);
  const size_t escapes = before.size() - (before.find_last_not_of(shape_.dialect.escape) + 1);
  return escapes % 2 == 0 ? end - 1 : end;
}

// Where each record's last field is where it should be, no record can be blank or ragged.
bool Records::FindRowsWithoutBlankLines() {
  const size_t width = shape_.width;
  if (scan_.fields < scan_.records * width) return false;
  uint32_t* last_ends = ends_.data() + width - 1;
  for (int64_t row = 0; row < scan_.records; ++row) {
    if (block_[last_ends[row * width]] == shape_.dialect.delimiter) return false;
  }
  row_begins_.resize(scan_.records);
  uint32_t begin = 0;
  for (int64_t row = 0; row < scan_.records; ++row) {
    const uint32_t end = last_ends[row * width];
    row_begins_[row] = begin;
    last_ends[row * width] = EndWithoutReturn(begin, end);
    begin = end + 1;
  }
  return true;
}

Status Records::FindRows() {
  if (FindRowsWithoutBlankLines()) return Status::OK();
  row_begins_.clear();
  const uint32_t* ends = ends_.data();
  uint32_t* kept = ends_.data();
  for (uint32_t begin = 0; begin < scan_.records_end;) {
    size_t fields = 1;
    while (block_[ends[fields - 1]] == shape_.dialect.delimiter) ++fields;
    const uint32_t end = ends[fields - 1];
    if (std::cmp_equal(fields, shape_.width)) {
      row_begins_.push_back(begin);
      std::memmove(kept, ends, fields * sizeof *ends);
      kept += fields;
      kept[-1] = EndWithoutReturn(begin, end);
    } else if (fields > 1 ||
               std::string_view(block_ + begin, end - begin).find_first_not_of(" \t\r\x1A") != std::string_view::npos) {
      return Ragged(begin, fields);
    }
    ends += fields;
    begin = end + 1;
  }
  return Status::OK();
}

Status Records::Ragged(uint32_t begin, size_t fields) const {
  const std::string_view rest(block_ + begin, scan_.records_end - begin);
  return origin_->Locate(
      block_offset_ + begin,
      BadData("{} has {} field{}, but the {} has {}; correct the line, or give --delimiter, --skip-rows for lines "
              "above the table or --skip-footer for lines below it",
              Excerpt(rest.substr(0, rest.find_first_of("\r\n"))), fields, fields == 1 ? "" : "s",
              shape_.has_header ? "header" : "first row", shape_.width));
}

bool Records::IsQuoted(int64_t row) const {
  return scan_.has_quotes && begins_[row] > 0 && block_[begins_[row] - 1] == shape_.dialect.quote;
}

Result<TextCells> Records::Cells(int column, const NullRules& nulls) {
  const int64_t count = rows();
  const int64_t padded_count = arrow::bit_util::RoundUpToMultipleOf64(count);
  if (std::ssize(sizes_) < padded_count) {
    begins_.resize(padded_count);
    sizes_.resize(padded_count);
  }
  uint32_t* __restrict begins = begins_.data();
  uint32_t* __restrict sizes = sizes_.data();
  const size_t width = shape_.width;
  const uint32_t* ends = ends_.data() + column;
  const uint32_t* starts = column == 0 ? row_begins_.data() : ends - 1;
  const size_t start_stride = column == 0 ? 1 : width;
  const uint32_t delimiter_size = column == 0 ? 0 : 1;
  const char* text = block_;
  const int quote = scan_.has_quotes ? static_cast<uint8_t>(shape_.dialect.quote) : -1;
  uint32_t any_quoted = 0;
  for (int64_t row = 0; row < count; ++row, starts += start_stride, ends += width) {
    const uint32_t begin = *starts + delimiter_size;
    const uint32_t quoted = static_cast<uint8_t>(text[begin]) == quote ? 1 : 0;
    begins[row] = begin + quoted;
    sizes[row] = *ends - begin - 2 * quoted;
    any_quoted |= quoted;
  }

  TextCells cells{text, begins, sizes, count};
  ARROW_ASSIGN_OR_RAISE(cells.validity, arrow::AllocateBuffer(padded_count / 8));
  uint8_t* validity = cells.validity->mutable_data();
  cells.null_count = count - MarkNonEmpty(sizes, count, cells.validity->mutable_data_as<uint64_t>());
  if (nulls.text || (any_quoted != 0 && cells.null_count > 0 && !nulls.every_empty)) {
    const std::string_view null_text = nulls.text ? std::string_view(*nulls.text) : "";
    cells.null_count = 0;
    for (int64_t row = 0; row < count; ++row) {
      const bool null = (cells[row] == null_text && !IsQuoted(row)) || (nulls.every_empty && sizes[row] == 0);
      arrow::bit_util::SetBitTo(validity, row, !null);
      if (null) sizes[row] = 0;
      cells.null_count += null ? 1 : 0;
    }
  }

  const bool unquoted_escapes = shape_.dialect.quote == '\0';
  if (scan_.has_escapes && (any_quoted != 0 || unquoted_escapes)) {
    for (int64_t row = 0; row < count; ++row) {
      if (unquoted_escapes || IsQuoted(row)) sizes[row] = Unescape(shape_.dialect, block_ + begins[row], sizes[row]);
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
