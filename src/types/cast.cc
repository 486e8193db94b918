#include "types/cast.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include "types/cast_parts.h"
#include "types/names.h"
#include "types/parse.h"
#include "types/render.h"

namespace towline {
namespace cast {
namespace {

using Id = arrow::Type;

Column Relabel(const Column& column, const Type& type) {
  const auto data = column->data()->Copy();
  data->type = type;
  return arrow::MakeArray(data);
}

// Only for the casts that Arrow makes exactly: between layouts of the same values.
Result<Column> ChangeLayout(const Column& column, const Type& type) { return arrow::compute::Cast(*column, type); }

// To utf8 or binary, whichever the views are. `position(row)` is where in `views` the value of a row is, or -1.
template <typename Position>
Result<Column> CopyViews(const arrow::BinaryViewArray& views, int64_t length, Position position) {
  arrow::BinaryBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(length));
  for (int64_t row = 0; row < length; ++row) {
    const int64_t at = position(row);
    ARROW_RETURN_NOT_OK(at < 0 || views.IsNull(at) ? builder.AppendNull() : builder.Append(views.GetView(at)));
  }
  ARROW_ASSIGN_OR_RAISE(const Column bytes, builder.Finish());
  return views.type_id() == Id::STRING_VIEW ? Relabel(bytes, arrow::utf8()) : bytes;
}

// To utf8, binary or float32. Arrow's own casts take time in proportion to a slice's offset, so each starts at 0.
Result<Column> ToPlainLayout(const Column& column, const Type& type) {
  if (arrow::is_binary_view_like(column->type_id())) {
    return CopyViews(static_cast<const arrow::BinaryViewArray&>(*column), column->length(), std::identity());
  }
  ARROW_ASSIGN_OR_RAISE(const Column whole, arrow::Concatenate({column}));
  return ChangeLayout(whole, type);
}

// Picks before it casts, because a value that no row uses need not fit.
Result<Column> Pick(Column values, const Column& positions, const Type& type) {
  if (arrow::is_binary_view_like(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(const Column wide, CastExact(positions, arrow::int64()));
    const auto& at = static_cast<const arrow::Int64Array&>(*wide);
    ARROW_ASSIGN_OR_RAISE(values, CopyViews(static_cast<const arrow::BinaryViewArray&>(*values), at.length(),
                                            [&](int64_t row) { return at.IsNull(row) ? -1 : at.Value(row); }));
    return CastExact(values, type);
  }
  if (!arrow::is_primitive(values->type_id()) && !arrow::is_base_binary_like(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(const Type canonical, CanonicalType(values->type()));
    ARROW_ASSIGN_OR_RAISE(values, CastExact(values, canonical));
  }
  ARROW_ASSIGN_OR_RAISE(values, arrow::compute::Take(*values, *positions));
  return CastExact(values, type);
}

Result<Column> ExpandRuns(const arrow::RunEndEncodedArray& runs, const Type& type) {
  ARROW_ASSIGN_OR_RAISE(Column ends, runs.LogicalRunEnds(arrow::default_memory_pool()));
  ARROW_ASSIGN_OR_RAISE(ends, CastExact(ends, arrow::int64()));
  std::vector<int64_t> positions;
  for (int64_t run = 0; run < ends->length(); ++run) {
    positions.resize(static_cast<const arrow::Int64Array&>(*ends).Value(run), run);
  }
  return Pick(runs.LogicalValues(), std::make_shared<arrow::Int64Array>(runs.length(), arrow::Buffer::Wrap(positions)),
              type);
}

Result<Column> FromExtension(const arrow::ExtensionArray& column, const Type& type) {
  if (column.extension_type()->extension_name() != "arrow.bool8") return CastExact(column.storage(), type);
  ARROW_ASSIGN_OR_RAISE(const Column booleans, ChangeLayout(column.storage(), arrow::boolean()));
  return CastExact(booleans, type);
}

Result<Column> BytesToFixedSize(const Column& column, const Type& type) {
  const auto& bytes = static_cast<const arrow::BinaryArray&>(*column);
  const int width = type->byte_width();
  for (int64_t row = 0; row < bytes.length(); ++row) {
    if (bytes.IsValid(row) && bytes.value_length(row) != width) return Misfit(column, row, type);
  }
  ARROW_ASSIGN_OR_RAISE(const Column fixed, ChangeLayout(column, arrow::fixed_size_binary(width)));
  return Relabel(fixed, type);
}

// Both types are canonical, and they differ.
Result<Column> CastCanonical(const Column& column, const Type& type) {
  const arrow::DataType& from = *column->type();
  if (type->id() == Id::STRING) return RenderColumn(column);
  if (from.id() == Id::STRING && type->id() != Id::NA) {
    return ParseColumn(static_cast<const arrow::StringArray&>(*column), type);
  }
  if (IsJson(*type) && (arrow::is_nested(from.id()) || IsNumber(from))) {
    ARROW_ASSIGN_OR_RAISE(const Column text, RenderColumn(column));
    return CastExact(text, type);
  }
  if (IsUuid(*type) && from.id() == Id::BINARY) return BytesToFixedSize(column, type);
  if (IsUuid(from) && type->id() == Id::BINARY) {
    return ChangeLayout(static_cast<const arrow::ExtensionArray&>(*column).storage(), type);
  }
  return Unrelated(column, type);
}

}  // namespace

Status Misfit(const Column& column, int64_t row, const Type& type) {
  // A value that is not canonical is left to Arrow to spell: making it canonical may be what has failed.
  const auto text = RenderColumn(column->Slice(row, 1));
  const std::string value = text.ok() ? (*text)->GetString(0) : column->GetScalar(row).ValueOrDie()->ToString();
  return BadData("{} does not fit {} exactly", Excerpt(value), TypeName(*type));
}

Status Unrelated(const Column& column, const Type& type) {
  int64_t row = 0;
  while (column->IsNull(row)) ++row;
  return BadData("{}: {} does not convert to it", Misfit(column, row, type).message(), TypeName(*column->type()));
}

Result<Column> WithNullsOf(const arrow::Array& column, const Type& type, arrow::BufferVector buffers,
                           arrow::ArrayDataVector children) {
  std::shared_ptr<arrow::Buffer> validity;
  if (column.null_count() > 0 && column.offset() % 8 == 0) {
    validity = arrow::SliceBuffer(column.null_bitmap(), column.offset() / 8);
  } else if (column.null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(), column.null_bitmap_data(),
                                                                column.offset(), column.length()));
  }
  buffers.insert(buffers.begin(), validity);
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, column.length(), std::move(buffers), std::move(children), column.null_count()));
}

}  // namespace cast

Result<Column> CastExact(const Column& column, const Type& type) {
  using Id = arrow::Type;
  const Type& from = column->type();
  if (from == type || from->Equals(*type)) return column;
  if (column->null_count() == column->length()) return arrow::MakeArrayOfNull(type, column->length());

  if (from->id() == Id::DICTIONARY) {
    const auto& coded = static_cast<const arrow::DictionaryArray&>(*column);
    return cast::Pick(coded.dictionary(), coded.indices(), type);
  }
  if (from->id() == Id::RUN_END_ENCODED) {
    return cast::ExpandRuns(static_cast<const arrow::RunEndEncodedArray&>(*column), type);
  }
  if (from->id() == Id::EXTENSION && !IsUuid(*from)) {
    return cast::FromExtension(static_cast<const arrow::ExtensionArray&>(*column), type);
  }
  if (cast::IsNumber(*from) && cast::IsNumber(*type)) return cast::CastNumber(column, type);
  if (cast::IsTemporal(*from) && cast::IsTemporal(*type)) return cast::CastTemporal(column, type);
  if (type->id() == Id::LIST || type->id() == Id::MAP || type->id() == Id::STRUCT) {
    if (arrow::is_nested(from->id()) || from->id() == Id::STRING) return cast::CastNested(column, type);
  }

  // What is left goes by way of the canonical types.
  ARROW_ASSIGN_OR_RAISE(const Type canonical_from, CanonicalType(from));
  if (!canonical_from->Equals(*from)) {
    const bool layout_only = arrow::is_base_binary_like(canonical_from->id()) || from->id() == Id::HALF_FLOAT;
    ARROW_ASSIGN_OR_RAISE(const Column canonical, layout_only ? cast::ToPlainLayout(column, canonical_from)
                                                              : CastExact(column, canonical_from));
    return CastExact(canonical, type);
  }
  ARROW_ASSIGN_OR_RAISE(const Type canonical_to, CanonicalType(type));
  if (canonical_to->Equals(*type)) return cast::CastCanonical(column, type);
  if (!cast::IsNumber(*type) && !cast::IsTemporal(*type) && !arrow::is_base_binary_like(type->id())) {
    return cast::Unrelated(column, type);
  }
  ARROW_ASSIGN_OR_RAISE(const Column canonical, CastExact(column, canonical_to));
  return arrow::is_base_binary_like(type->id()) ? cast::ChangeLayout(canonical, type) : CastExact(canonical, type);
}

}  // namespace towline
