// Finds where fields and records end. Every function may look at the kCellPadding bytes after its text, and the first
// of those must be the byte that really follows it: it tells a lone CR from CR LF.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace towline::csv_read {

// Lines end in LF, CR LF or CR. A quote opens a field only as its first character, so 5" nail is plain text.
struct Dialect {
  char delimiter = ',';
  char quote = '"';  // '\0': none.

  // '\0': none. Inside quotes it protects a quote or itself. Where there are no quotes, it protects a delimiter, a
  // line end or itself. Before anything else it is plain text.
  char escape = '\0';
};

enum class State : uint8_t {
  kFieldStart,
  kUnquoted,
  kQuoted,
  kAfterQuote,  // After a quote that closes the field, unless another follows.
  kEscaped,
  kMalformed,  // Text followed a closing quote. Nothing leaves this state.
};

struct Scan {
  State state = State::kFieldStart;
  size_t position = 0;     // How far the text was scanned. With kMalformed, the offending byte.
  size_t records_end = 0;  // Just after the last whole record.
  int64_t records = 0;
  size_t fields = 0;
  bool has_quotes = false;
  bool has_escapes = false;  // Doubled quotes included.
};

// Continues `scan` to the end of `text`. Unless `field_ends` is null, field_ends[scan.fields] and on receive the
// position of each delimiter and of each record's last byte; it needs room for one a byte, and kFieldEndSlack more.
void ScanText(const Dialect& dialect, std::string_view text, Scan& scan, uint32_t* field_ends = nullptr);
inline constexpr size_t kFieldEndSlack = 64;

// Just after the first record that ends in `text`, which has one.
size_t FirstRecordEnd(const Dialect& dialect, std::string_view text, State state);

int64_t CountLines(std::string_view text);

// Removes the escapes from a field's content, in place, and returns its new size. It pads the field with spaces, so
// that the lines of a text can still be counted.
uint32_t Unescape(const Dialect& dialect, char* content, uint32_t size);

// Sets a bit for each size that is not 0, and returns how many are. It reads and writes whole groups of 64.
int64_t MarkNonEmpty(const uint32_t* sizes, int64_t count, uint64_t* bits);

}  // namespace towline::csv_read
