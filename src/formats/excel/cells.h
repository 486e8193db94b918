// What a cell's stored text means.
#pragma once

#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "formats/records/tree.h"

namespace towline::excel {

struct CellValue {
  records::Kind kind = records::Kind::kNull;
  std::string text;  // In the standard spelling.
};

// Only its format tells a date from a number.
enum class Shown { kNumber, kDate, kDateAndTime, kTime, kElapsed };

Shown ShownByBuiltInFormat(int id);
Shown ShownByFormatCode(std::string_view code);

// Unset where `stored` is no number. A day that does not exist stays a number.
std::optional<CellValue> NumberCell(std::string_view stored, Shown shown, bool from_1904);

// For a cell that is stored as an ISO 8601 text.
CellValue IsoDateCell(std::string_view stored);

// Appends the text of an element such as <t>.
void AppendCellText(pugi::xml_node element, std::string& text);

// Appends the text of a plain or rich string, without its phonetic guides.
void AppendRichText(pugi::xml_node string, std::string& text);

}  // namespace towline::excel
