// Casts to lists, maps and structs. Each takes one level apart and leaves the values inside to CastExact.
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/util/string.h>
#include <simdutf.h>

#include <charconv>
#include <limits>

#include "types/cast.h"
#include "types/cast_parts.h"
#include "types/match.h"
#include "types/names.h"

namespace towline::cast {
namespace {

using Id = arrow::Type;

// `parent_nulls` of the NULLs in `values` stand under a NULL struct, where any field may have one.
Result<std::shared_ptr<arrow::ArrayData>> CastChild(const Column& values, const arrow::Field& field,
                                                    int64_t parent_nulls = 0) {
  ARROW_ASSIGN_OR_RAISE(const Column child, CastExact(values, field.type()));
  if (field.nullable() || child->null_count() == 0 || child->type_id() == Id::NA) return child->data();
  if (child->null_count() > parent_nulls) return BadData("{} is NULL, which its type forbids", Excerpt(field.name()));
  auto data = child->data()->Copy();
  data->buffers[0] = nullptr;
  data->null_count = 0;
  return data;
}

Result<Column> MakeStructs(const arrow::Array& nulls, const std::vector<Column>& fields, const Type& type) {
  arrow::ArrayDataVector children;
  for (int i = 0; i < type->num_fields(); ++i) {
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(), CastChild(fields[i], *type->field(i), nulls.null_count()));
  }
  return WithNullsOf(nulls, type, {}, std::move(children));
}

Result<Column> MakeLists(const arrow::Array& nulls, std::vector<int32_t> offsets, const Column& elements,
                         const Type& type) {
  if (elements->length() > std::numeric_limits<int32_t>::max()) return BadData("the lists have too many elements");
  ARROW_ASSIGN_OR_RAISE(auto child, CastChild(elements, *type->field(0)));
  return WithNullsOf(nulls, type, {arrow::Buffer::FromVector(std::move(offsets))}, {std::move(child)});
}

// The entries of a map of this type.
Result<Column> MakeEntries(const Column& keys, const Column& items, const Type& map) {
  return MakeStructs(arrow::StructArray(arrow::struct_({}), keys->length(), {}), {keys, items}, map->field(0)->type());
}

template <typename Lists>
Result<Column> CastLists(const Column& column, const Type& type) {
  const auto& lists = static_cast<const Lists&>(*column);
  std::vector<int32_t> offsets = {0};
  for (int64_t row = 0; row < lists.length(); ++row) {
    offsets.push_back(
        static_cast<int32_t>(int64_t{offsets.back()} + (lists.IsValid(row) ? lists.value_length(row) : 0)));
  }
  ARROW_ASSIGN_OR_RAISE(Column elements, lists.Flatten());
  if (type->id() == Id::MAP) {
    if (column->type_id() != Id::MAP) return Unrelated(column, type);
    const auto entries = std::static_pointer_cast<arrow::StructArray>(elements);
    ARROW_ASSIGN_OR_RAISE(elements, MakeEntries(entries->field(0), entries->field(1), type));
  }
  return MakeLists(lists, std::move(offsets), elements, type);
}

std::vector<std::string> FieldNames(const arrow::DataType& type) {
  std::vector<std::string> names;
  for (const auto& field : type.fields()) names.push_back(field->name());
  return names;
}

// Fields are matched by name. One that only the target has is NULL.
Result<Column> CastStructs(const Column& column, const Type& type) {
  const auto& structs = static_cast<const arrow::StructArray&>(*column);
  const std::vector<std::string> names = FieldNames(*column->type());
  const std::vector<std::string> wanted = FieldNames(*type);
  const Column absent = std::make_shared<arrow::NullArray>(structs.length());
  std::vector<Column> fields(wanted.size(), absent);
  for (int i = 0; i < structs.num_fields(); ++i) {
    const std::optional<int> position = names == wanted ? i : FindColumn(wanted, names[i]);
    if (!position || fields[*position] != absent) return Unrelated(column, type);
    ARROW_ASSIGN_OR_RAISE(fields[*position], structs.GetFlattenedField(i));
  }
  return MakeStructs(structs, fields, type);
}

// One value in the text of a list or an object.
struct Member {
  std::string key;
  std::optional<std::string> value;  // Unquoted, and as written if it is a number or nested.
  bool nested = false;
};

// Takes apart one level of a JSON array or object, or of PostgreSQL's array text. A JSON library would turn the
// numbers into doubles.
class MemberScanner {
 public:
  explicit MemberScanner(std::string_view text) : rest_(text) {}

  std::optional<std::vector<Member>> Scan(bool object) {
    postgres_ = !object && Take('{');
    if (!postgres_ && !Take(object ? '{' : '[')) return std::nullopt;
    const char close = postgres_ || object ? '}' : ']';
    std::vector<Member> members;
    while (!Take(close)) {
      if (!members.empty() && !Take(',')) return std::nullopt;
      Member& member = members.emplace_back();
      if (object && !(Take('"') && Quoted(member.key) && Take(':'))) return std::nullopt;
      if (!Value(member)) return std::nullopt;
    }
    SkipSpace();
    if (!rest_.empty()) return std::nullopt;
    return members;
  }

 private:
  static constexpr std::string_view kSpace = " \t\r\n";

  void SkipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size())); }

  std::string_view Advance(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool Take(char c) {
    SkipSpace();
    return rest_.starts_with(c) && !Advance(1).empty();
  }

  bool Value(Member& member) {
    std::string& value = member.value.emplace();
    if (Take('"')) return Quoted(value);
    member.nested = rest_.starts_with('{') || (!postgres_ && rest_.starts_with('['));
    if (member.nested) return Nested(value);
    value = Advance(rest_.find_first_of(postgres_ ? ",{}\"\\" : ",}]"));
    value.erase(value.find_last_not_of(kSpace) + 1);
    if (value.empty()) return false;
    if (postgres_ ? arrow::internal::AsciiEqualsCaseInsensitive(value, "null") : value == "null") {
      member.value.reset();
      return true;
    }
    return postgres_ || value == "true" || value == "false" || !value.contains(' ');
  }

  bool Nested(std::string& value) {
    int64_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < rest_.size(); ++i) {
      const char c = rest_[i];
      if (c == '\\') ++i;
      if (c == '"') quoted = !quoted;
      if (quoted) continue;
      if (c == '{' || (c == '[' && !postgres_)) ++depth;
      if ((c == '}' || (c == ']' && !postgres_)) && --depth == 0) {
        value = Advance(i + 1);
        return true;
      }
    }
    return false;
  }

  // After the opening quote.
  bool Quoted(std::string& value) {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    while (true) {
      value += Advance(rest_.find_first_of("\"\\"));
      if (rest_.size() < 2) return false;
      if (rest_.starts_with('"')) return Take('"');
      if (postgres_) {
        value += Advance(2)[1];
      } else if (const size_t letter = kLetters.find(rest_[1]); letter != std::string_view::npos) {
        value += kMeanings[letter];
        Advance(2);
      } else if (!CodeUnits(value)) {
        return false;
      }
    }
  }

  // A run of \uXXXX.
  bool CodeUnits(std::string& value) {
    std::u16string units;
    while (rest_.starts_with("\\u") && rest_.size() >= 6) {
      const std::string_view hex = Advance(6).substr(2);
      uint16_t unit = 0;
      if (std::from_chars(hex.begin(), hex.end(), unit, 16).ptr != hex.end()) return false;
      units += static_cast<char16_t>(unit);
    }
    std::string utf8(3 * units.size(), '\0');
    const size_t size = simdutf::convert_utf16_to_utf8(units.data(), units.size(), utf8.data());
    value.append(utf8, 0, size);
    return size > 0;
  }

  std::string_view rest_;
  bool postgres_ = false;
};

// Refuses a nested value where the type has a flat one: as text it would look like a string that spells it.
Result<bool> AppendMember(const Member& member, const arrow::DataType& type, arrow::StringBuilder& builder) {
  ARROW_RETURN_NOT_OK(member.value ? builder.Append(*member.value) : builder.AppendNull());
  return !member.nested || arrow::is_nested(type.id()) || IsJson(type);
}

Result<Column> ParseListsOrMaps(const Column& column, const Type& type) {
  const auto& text = static_cast<const arrow::StringArray&>(*column);
  const bool map = type->id() == Id::MAP;
  const Type& element_type = (map ? type->field(0)->type()->field(1) : type->field(0))->type();
  arrow::StringBuilder keys;
  arrow::StringBuilder values;
  std::vector<int32_t> offsets = {0};
  for (int64_t row = 0; row < text.length(); ++row) {
    const auto members = text.IsNull(row) ? std::vector<Member>() : MemberScanner(text.GetView(row)).Scan(map);
    if (!members) return Misfit(column, row, type);
    for (const Member& member : *members) {
      if (map) ARROW_RETURN_NOT_OK(keys.Append(member.key));
      ARROW_ASSIGN_OR_RAISE(const bool fits, AppendMember(member, *element_type, values));
      if (!fits) return Misfit(column, row, type);
    }
    offsets.push_back(static_cast<int32_t>(values.length()));
  }
  ARROW_ASSIGN_OR_RAISE(Column elements, values.Finish());
  if (map) {
    ARROW_ASSIGN_OR_RAISE(const Column key_text, keys.Finish());
    ARROW_ASSIGN_OR_RAISE(elements, MakeEntries(key_text, elements, type));
  }
  return MakeLists(text, std::move(offsets), elements, type);
}

Result<Column> ParseStructs(const Column& column, const Type& type) {
  const auto& text = static_cast<const arrow::StringArray&>(*column);
  const std::vector<std::string> names = FieldNames(*type);
  std::vector<arrow::StringBuilder> builders(names.size());
  for (int64_t row = 0; row < text.length(); ++row) {
    const auto members = text.IsNull(row) ? std::vector<Member>() : MemberScanner(text.GetView(row)).Scan(true);
    if (!members) return Misfit(column, row, type);
    for (const Member& member : *members) {
      const std::optional<int> field = FindColumn(names, member.key);
      if (!field || builders[*field].length() > row) return Misfit(column, row, type);
      ARROW_ASSIGN_OR_RAISE(const bool fits, AppendMember(member, *type->field(*field)->type(), builders[*field]));
      if (!fits) return Misfit(column, row, type);
    }
    for (arrow::StringBuilder& builder : builders) {
      if (builder.length() == row) ARROW_RETURN_NOT_OK(builder.AppendNull());
    }
  }
  std::vector<Column> fields;
  for (arrow::StringBuilder& builder : builders) {
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), builder.Finish());
  }
  return MakeStructs(text, fields, type);
}

}  // namespace

Result<Column> CastNested(const Column& column, const Type& type) {
  if (type->id() == Id::STRUCT) {
    if (column->type_id() == Id::STRING) return ParseStructs(column, type);
    return column->type_id() == Id::STRUCT ? CastStructs(column, type) : Unrelated(column, type);
  }
  switch (column->type_id()) {
    case Id::STRING:
      return ParseListsOrMaps(column, type);
    case Id::LIST:
    case Id::MAP:
      return CastLists<arrow::ListArray>(column, type);
    case Id::LARGE_LIST:
      return CastLists<arrow::LargeListArray>(column, type);
    case Id::FIXED_SIZE_LIST:
      return CastLists<arrow::FixedSizeListArray>(column, type);
    case Id::LIST_VIEW:
      return CastLists<arrow::ListViewArray>(column, type);
    case Id::LARGE_LIST_VIEW:
      return CastLists<arrow::LargeListViewArray>(column, type);
    default:
      return Unrelated(column, type);
  }
}

}  // namespace towline::cast
