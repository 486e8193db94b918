#include "connectors/postgres/new_table.h"

#include <arrow/util/key_value_metadata.h>

#include "connectors/sql/text.h"

namespace towline::postgres {
namespace {

// Metadata outlives a cast by another tool, so it counts only on a field that could have been read from such a column.
bool CouldBeReadAs(const PgType& type, const Type& field_type) {
  return field_type->id() == arrow::Type::STRING || PgTypeNameOf(*ArrowTypeOf(type)) == PgTypeNameOf(*field_type);
}

}  // namespace

std::string NativeTypeOf(const arrow::Field& field) {
  return field.HasMetadata() ? field.metadata()->Get(kTypeKey).ValueOr("") : "";
}

Result<std::vector<TableColumn>> ColumnsFor(const arrow::Schema& schema, Connection& connection, RunContext& context) {
  std::vector<std::string> names;  // For each field, its native type and then its fallback.
  for (const auto& field : schema.fields()) {
    if (field->name().empty() || field->name().size() > kMostNameBytes || field->name().contains('\0')) {
      return Failure("column {}: PostgreSQL's names have 1 to {} bytes and no NUL; rename it with --map",
                     Excerpt(field->name()), kMostNameBytes);
    }
    const std::string native = NativeTypeOf(*field);
    const std::string fallback = PgTypeNameOf(*field->type());
    names.insert(names.end(), {native.empty() ? fallback : native, fallback});
  }
  ARROW_ASSIGN_OR_RAISE(auto found, FindTypes(connection, names));
  std::vector<PgType*> known;
  for (std::optional<PgType>& type : found) {
    if (type) known.push_back(&*type);
  }
  ARROW_RETURN_NOT_OK(DescribeTypes(connection, known));

  std::vector<TableColumn> columns;
  for (const auto& field : schema.fields()) {
    const size_t at = 2 * columns.size();
    const std::optional<PgType>& native = found[at];
    const std::optional<PgType>& type = native && CouldBeReadAs(*native, field->type()) ? native : found[at + 1];
    if (!type) return Failure("column {}: the server has no type {}", field->name(), names[at + 1]);
    if (!native) {
      context.Note(fmt::format("column {} becomes {}, since the target has no type {}", field->name(), type->name,
                               Excerpt(names[at])));
    }
    columns.push_back({field->name(), *type, !field->nullable()});
  }
  return columns;
}

std::string ColumnDefinitions(const std::vector<TableColumn>& columns, const std::string& table_name) {
  std::string list;
  for (const TableColumn& column : columns) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", sql::QuoteName(column.name), column.type.name);
    if (!column.not_null) continue;
    // Else version 18 names the constraint after the staging table.
    const std::string constraint = fmt::format("{}_{}_not_null", table_name, column.name);
    if (constraint.size() <= kMostNameBytes) list += " CONSTRAINT " + sql::QuoteName(constraint);
    list += " NOT NULL";
  }
  return list;
}

}  // namespace towline::postgres
