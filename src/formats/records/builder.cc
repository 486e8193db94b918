#include "formats/records/builder.h"

#include <arrow/array/util.h>
#include <arrow/util/bitmap_generate.h>

#include <numeric>

#include "formats/records/mapping.h"
#include "types/cast.h"
#include "types/names.h"
#include "types/parse.h"

namespace towline::records {
namespace {

constexpr uint32_t kNullCell = UINT32_MAX;  // In `begins`.
constexpr int64_t kBytesPerCell = 8;

Status CellMisfit(const Layout& layout, std::string_view name, std::string_view cause) {
  return MakeError(layout.rules.guessed ? Fault::kWidened : Fault::kBadData, fmt::format("column {}: {}", name, cause));
}

Status MarkNullCells(TextCells& cells) {
  ARROW_ASSIGN_OR_RAISE(cells.validity,
                        arrow::AllocateEmptyBitmap(arrow::bit_util::RoundUpToMultipleOf64(cells.count)));
  const uint32_t* begin = cells.begins;
  cells.null_count = std::count(begin, begin + cells.count, kNullCell);
  arrow::internal::GenerateBitsUnrolled(cells.validity->mutable_data(), 0, cells.count,
                                        [&] { return *begin++ != kNullCell; });
  return Status::OK();
}

}  // namespace

BatchBuilder::Cells::Cells(const Layout& of, std::string place)
    : layout(&of), plain_kinds(of.kinds), name(std::move(place)) {
  if (of.type->id() != arrow::Type::STRING) plain_kinds &= ~Bit(Kind::kBlank);
  for (size_t i = 0; i < of.children.size(); ++i) {
    const bool list = of.form == Layout::Form::kList;
    children.emplace_back(of.children[i], list ? name + "[]" : (name.empty() ? "" : name + ".") + of.keys.names()[i]);
  }
}

void BatchBuilder::Cells::PadTo(size_t count) {
  has_nulls |= count > size();
  begins.resize(count, kNullCell);
  sizes.resize(count, 0);
}

BatchBuilder::BatchBuilder(const Layout& layout, const std::shared_ptr<arrow::Schema>& schema, const Tree& tree,
                           Dialect dialect)
    : schema_(schema), tree_(tree), xml_(dialect == Dialect::kXml), root_(layout, "") {}

Status BatchBuilder::Append(const Value& row) { return AddMembers(root_, row); }

[[gnu::always_inline]] inline Status BatchBuilder::AddItem(Cells& cells, size_t row, const Value& value) {
  if (cells.size() != row) [[unlikely]] {
    if (cells.size() > row) return RepeatedKey(value.key());
    cells.PadTo(row);
  }
  if ((cells.plain_kinds & Bit(value.kind)) == 0) [[unlikely]]
    return AddOther(cells, value);
  cells.Add(value.begin, value.size);
  bytes_ += value.size;
  return Status::OK();
}

Status BatchBuilder::AddMembers(Cells& object, const Value& value) {
  const size_t row = object.size();
  const Layout& layout = *object.layout;
  object.Add(0, 0);
  bytes_ += kBytesPerCell * std::ssize(object.children);
  size_t expected = 0;
  for (const Value& member : value.children()) {
    const size_t field = layout.keys.Find(member.key(), expected);
    if (field == Keys::kAbsent) [[unlikely]] {
      if (layout.skips_others) continue;
      const std::string cause = fmt::format("the key {} is not in the first records", Excerpt(member.key()));
      return &object == &root_ ? MakeError(Fault::kWidened, cause) : CellMisfit(layout, object.name, cause);
    }
    expected = field + 1;
    ARROW_RETURN_NOT_OK(AddItem(object.children[field], row, member));
  }
  return Status::OK();
}

Status BatchBuilder::AddOther(Cells& cells, const Value& value) {
  using Form = Layout::Form;
  const Layout& layout = *cells.layout;
  const bool holds_blank =
      layout.form != Form::kParsed && (layout.form != Form::kCast || layout.type->num_fields() == 0);
  if (value.kind == Kind::kNull || (value.kind == Kind::kBlank && !holds_blank)) {
    cells.has_nulls = true;
    cells.Add(kNullCell, 0);
    return Status::OK();
  }
  switch (layout.form) {
    case Form::kParsed:
      break;
    case Form::kJson:
    case Form::kCast: {
      const size_t begin = cells.own_text.size();
      if (layout.form == Form::kJson || value.nested()) {
        AppendAsJson(tree_, value, cells.own_text);
      } else {
        cells.own_text += tree_.TextOf(value);
      }
      cells.Add(begin, cells.own_text.size() - begin);
      bytes_ += cells.sizes.back();
      return Status::OK();
    }
    case Form::kStruct: {
      if (value.kind == Kind::kObject) return AddMembers(cells, value);
      if (!xml_ || value.nested()) break;
      std::array<Value, 2> object = {Value{.size = value.kind == Kind::kBlank ? 0U : 1U, .kind = Kind::kObject}, value};
      object[1].set_key(kTextKey);
      return AddMembers(cells, object[0]);
    }
    case Form::kList: {
      if (value.kind != Kind::kArray && !xml_) break;
      Cells& items = cells.children[0];
      const size_t first = items.size();
      if (value.kind == Kind::kArray) {
        for (const Value& item : value.children()) ARROW_RETURN_NOT_OK(AddItem(items, items.size(), item));
      } else {
        ARROW_RETURN_NOT_OK(AddItem(items, first, value));
      }
      cells.Add(0, items.size() - first);
      bytes_ += kBytesPerCell * cells.sizes.back();
      return Status::OK();
    }
  }
  return Mismatch(cells, value);
}

Status BatchBuilder::Mismatch(const Cells& cells, const Value& value) const {
  std::string json;
  AppendAsJson(tree_, value, json);
  const bool string = value.kind == Kind::kString;
  return CellMisfit(*cells.layout, cells.name,
                    fmt::format("{}{} does not fit {}", string ? "the string " : "",
                                Excerpt(string ? tree_.TextOf(value) : json), TypeName(*cells.layout->type)));
}

Result<std::shared_ptr<arrow::ArrayData>> BatchBuilder::Build(Cells& cells, size_t count) {
  using Form = Layout::Form;
  const Layout& layout = *cells.layout;
  cells.PadTo(count);
  // The kernels load whole groups of cells, and the text of NULLs too.
  cells.begins.resize(arrow::bit_util::RoundUpToMultipleOf64(count));
  cells.sizes.resize(cells.begins.size());
  TextCells text{tree_.text, cells.begins.data(), cells.sizes.data(), static_cast<int64_t>(count)};
  if (cells.has_nulls) {
    ARROW_RETURN_NOT_OK(MarkNullCells(text));
    std::ranges::replace(cells.begins, kNullCell, 0);
  }

  std::shared_ptr<arrow::ArrayData> column;
  int64_t misfit = -1;
  if (layout.form == Form::kParsed) {
    auto parsed = ParseCells(text, layout.type, layout.rules, misfit);
    if (misfit >= 0) return CellMisfit(layout, cells.name, parsed.status().message());
    ARROW_ASSIGN_OR_RAISE(column, std::move(parsed));
  } else if (layout.form == Form::kJson || layout.form == Form::kCast) {
    text.text = cells.own_text.append(kCellPadding, '\0').data();
    ARROW_ASSIGN_OR_RAISE(column, ParseCells(text, arrow::utf8(), {}, misfit));
    if (layout.form == Form::kJson) column->type = layout.type;
    ARROW_ASSIGN_OR_RAISE(const Column cast,
                          At("column " + cells.name, CastExact(arrow::MakeArray(column), layout.type)));
    column = cast->data();
  } else {
    column = arrow::ArrayData::Make(layout.type, text.count, {text.validity}, text.null_count);
    size_t inside = count;
    if (layout.form == Form::kList) {
      std::vector<int32_t> offsets(count + 1);
      std::partial_sum(cells.sizes.begin(), cells.sizes.begin() + count, offsets.begin() + 1);
      inside = offsets.back();
      column->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
    }
    for (Cells& child : cells.children) {
      ARROW_ASSIGN_OR_RAISE(column->child_data.emplace_back(), Build(child, inside));
    }
  }
  cells.begins.clear();
  cells.sizes.clear();
  cells.own_text.clear();
  cells.has_nulls = false;
  return column;
}

Result<Rows> BatchBuilder::Finish() {
  bytes_ = 0;
  ARROW_ASSIGN_OR_RAISE(const auto rows, Build(root_, root_.size()));
  return arrow::RecordBatch::Make(schema_, rows->length, std::move(rows->child_data));
}

}  // namespace towline::records
