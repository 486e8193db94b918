#include "types/render.h"

#include <arrow/array/builder_binary.h>
#include <arrow/extension_type.h>

#include <array>
#include <vector>

#include "types/names.h"
#include "types/render_date_format.h"
#include "types/render_digits.h"
#include "types/render_kernel.h"

namespace towline {
namespace {

using Id = arrow::Type;
using Text = std::shared_ptr<arrow::StringArray>;

Result<Text> FinishText(arrow::StringBuilder& builder) {
  Text text;
  ARROW_RETURN_NOT_OK(builder.Finish(&text));
  return text;
}

// `spell(row, text)` appends the text of a row that is not NULL. It may return a Status.
template <typename Spell>
Result<Text> RenderRows(const arrow::Array& column, Spell spell) {
  arrow::StringBuilder builder;
  std::string text;
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) {
      ARROW_RETURN_NOT_OK(builder.AppendNull());
      continue;
    }
    text.clear();
    if constexpr (std::is_void_v<decltype(spell(row, text))>) {
      spell(row, text);
    } else {
      ARROW_RETURN_NOT_OK(spell(row, text));
    }
    ARROW_RETURN_NOT_OK(builder.Append(text));
  }
  return FinishText(builder);
}

Result<Text> RenderWithKernel(const arrow::ArrayData& column, const render::Kernel& kernel, char decimal) {
  constexpr int64_t kRows = render::Cells::kMostRows;
  const int64_t slot_bytes = kernel.most_bytes + 1 + render::kOverrunBytes;
  std::vector<char> slots(kRows * slot_bytes);
  std::array<char*, kRows> cursors;
  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(column.length));
  for (int64_t first = 0; first < column.length; first += kRows) {
    const int64_t count = std::min(kRows, column.length - first);
    for (int64_t i = 0; i < count; ++i) cursors[i] = &slots[i * slot_bytes];
    kernel.write(column, {.first_row = first, .cursors = std::span(cursors).first(count), .decimal = decimal});
    ARROW_RETURN_NOT_OK(builder.ReserveData(count * kernel.most_bytes));
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view cell(&slots[i * slot_bytes], cursors[i] - 1);
      if (cell.empty()) {
        builder.UnsafeAppendNull();
      } else {
        builder.UnsafeAppend(cell);
      }
    }
  }
  return FinishText(builder);
}

Result<Text> RenderBytes(const arrow::BinaryArray& column) {
  return RenderRows(column, [&](int64_t row, std::string& text) {
    const std::string_view bytes = column.GetView(row);
    text.resize(2 + 2 * bytes.size());
    render::PutHex(bytes, render::PutWord("\\x", text.data()));
  });
}

// The values inside a list, map or struct, as JSON. What JSON has no type for is a string in the standard spelling.
class JsonValues {
 public:
  static Result<JsonValues> Of(const Column& column, bool embeds_json) {
    const Id::type id = column->type_id();
    JsonValues values;
    ARROW_ASSIGN_OR_RAISE(values.text_, embeds_json ? RenderForJson(column) : RenderColumn(column));
    values.floating_ = arrow::is_floating(id);
    values.bare_ = IsBareInJson(*column->type()) && (embeds_json || !IsJson(*column->type()));
    return values;
  }

  std::string_view text(int64_t row) const { return text_->GetView(row); }

  void Append(int64_t row, std::string& json) const {
    if (text_->IsNull(row)) {
      json += "null";
    } else if (bare_ && !(floating_ && text(row).back() > '9')) {
      json += text(row);
    } else {
      AppendJsonString(text(row), json);
    }
  }

 private:
  Text text_;
  bool floating_ = false;  // NaN and Infinity are not JSON numbers.
  bool bare_ = false;
};

Result<Text> RenderListsOrMaps(const arrow::ListArray& column, bool embeds_json = false) {
  const int32_t first = column.value_offset(0);
  Column elements = column.values()->Slice(first, column.value_offset(column.length()) - first);
  std::optional<JsonValues> keys;
  if (column.type_id() == Id::MAP) {
    const auto entries = std::static_pointer_cast<arrow::StructArray>(elements);
    ARROW_ASSIGN_OR_RAISE(keys, JsonValues::Of(entries->field(0), false));
    elements = entries->field(1);
  }
  ARROW_ASSIGN_OR_RAISE(const JsonValues values, JsonValues::Of(elements, embeds_json));
  return RenderRows(column, [&](int64_t row, std::string& json) {
    json += keys ? '{' : '[';
    for (int32_t i = column.value_offset(row); i < column.value_offset(row + 1); ++i) {
      if (json.size() > 1) json += ',';
      if (keys) {
        AppendJsonString(keys->text(i - first), json);
        json += ':';
      }
      values.Append(i - first, json);
    }
    json += keys ? '}' : ']';
  });
}

Result<Text> RenderStructs(const arrow::StructArray& column, bool embeds_json = false) {
  std::vector<std::pair<std::string, JsonValues>> members;
  for (int i = 0; i < column.num_fields(); ++i) {
    std::string label = i == 0 ? "" : ",";
    AppendJsonString(column.type()->field(i)->name(), label);
    ARROW_ASSIGN_OR_RAISE(JsonValues values, JsonValues::Of(column.field(i), embeds_json));
    members.emplace_back(label + ':', std::move(values));
  }
  return RenderRows(column, [&](int64_t row, std::string& json) {
    json += '{';
    for (const auto& [label, values] : members) {
      json += label;
      values.Append(row, json);
    }
    json += '}';
  });
}

}  // namespace

void AppendJsonString(std::string_view value, std::string& json) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  const auto needs_escape = [](char c) { return static_cast<uint8_t>(c) < ' ' || c == '"' || c == '\\'; };
  json += '"';
  for (const char* at = value.begin();; ++at) {
    const char* plain = std::exchange(at, std::find_if(at, value.end(), needs_escape));
    json.append(plain, at - plain);
    if (at == value.end()) break;
    if (const size_t known = kEscaped.find(*at); known != std::string_view::npos) {
      json += {'\\', kLetters[known]};
    } else {
      json += fmt::format("\\u{:04x}", static_cast<int>(*at));
    }
  }
  json += '"';
}

bool IsBareInJson(const arrow::DataType& type) {
  const Id::type id = type.id();
  return id == Id::NA || id == Id::BOOL || arrow::is_numeric(id) || arrow::is_decimal(id) || arrow::is_nested(id) ||
         IsJson(type);
}

Result<Text> RenderForJson(const Column& column) {
  if (column->length() == 0 || !arrow::is_nested(column->type_id())) return RenderColumn(column);
  if (column->type_id() == Id::STRUCT) return RenderStructs(static_cast<const arrow::StructArray&>(*column), true);
  return RenderListsOrMaps(static_cast<const arrow::ListArray&>(*column), true);
}

Result<Text> RenderColumn(const Column& column, const Spelling& spelling) {
  const arrow::DataType& type = *column->type();
  if (type.id() == Id::STRING) return std::static_pointer_cast<arrow::StringArray>(column);
  if (IsJson(type)) return RenderColumn(static_cast<const arrow::ExtensionArray&>(*column).storage());
  if (column->length() == 0) return RenderRows(*column, [](int64_t, std::string&) {});
  if (render::UsesDateFormat(type, spelling)) {
    ARROW_ASSIGN_OR_RAISE(const auto format, render::DateFormat::Parse(spelling.date_format));
    return RenderRows(*column, [&](int64_t row, std::string& text) { return format.Append(*column, row, text); });
  }
  if (const auto kernel = render::KernelFor(type)) return RenderWithKernel(*column->data(), *kernel, spelling.decimal);
  switch (type.id()) {
    case Id::BINARY:
      return RenderBytes(static_cast<const arrow::BinaryArray&>(*column));
    case Id::LIST:
    case Id::MAP:
      return RenderListsOrMaps(static_cast<const arrow::ListArray&>(*column));
    case Id::STRUCT:
      return RenderStructs(static_cast<const arrow::StructArray&>(*column));
    default:
      return Failure("{} is not a canonical type", TypeName(type));
  }
}

}  // namespace towline
