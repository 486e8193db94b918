#include "connectors/postgres/array_text.h"

#include <arrow/array/builder_binary.h>
#include <arrow/util/string.h>

#include <cctype>

#include "types/render.h"

namespace towline::postgres {

Result<Column> RenderArrays(const arrow::ListArray& lists, char delimiter) {
  ARROW_ASSIGN_OR_RAISE(const auto elements, RenderColumn(lists.values()));
  arrow::StringBuilder builder;
  std::string text;
  for (int64_t row = 0; row < lists.length(); ++row) {
    text = "{";
    for (int32_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
      if (text.size() > 1) text += delimiter;
      if (elements->IsNull(i)) {
        text += "NULL";
        continue;
      }
      text += '"';
      for (const char c : elements->GetView(i)) text.append(c == '"' || c == '\\' ? "\\" : "") += c;
      text += '"';
    }
    ARROW_RETURN_NOT_OK(lists.IsNull(row) ? builder.AppendNull() : builder.Append(text += '}'));
  }
  return builder.Finish();
}

Result<Column> ElementsOfArrays(const arrow::StringArray& arrays, char delimiter) {
  arrow::StringBuilder builder;
  std::string element;
  for (const std::optional<std::string_view> array : arrays) {
    if (!array) continue;
    size_t kept = 0;  // Blanks around an element do not count, unless they are quoted.
    bool in_quotes = false;
    bool literal = false;
    element.clear();
    for (size_t i = array->find('{'); i < array->size(); ++i) {
      const char c = (*array)[i];
      if (c == '"') {
        in_quotes = !in_quotes;
        literal = true;
      } else if (c == '\\' && i + 1 < array->size()) {
        element += (*array)[++i];
        kept = element.size();
        literal = true;
      } else if (!in_quotes && (c == delimiter || c == '{' || c == '}')) {
        element.resize(kept);
        if (literal || (kept > 0 && !arrow::internal::AsciiEqualsCaseInsensitive(element, "NULL"))) {
          ARROW_RETURN_NOT_OK(builder.Append(element));
        }
        element.clear();
        kept = 0;
        literal = false;
      } else if (in_quotes || std::isspace(static_cast<unsigned char>(c)) == 0) {
        element += c;
        kept = element.size();
      } else if (kept > 0) {
        element += c;
      }
    }
  }
  return builder.Finish();
}

}  // namespace towline::postgres
