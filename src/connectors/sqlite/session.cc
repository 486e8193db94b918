#include "connectors/sql/session.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <charconv>

#include "connectors/sql/text.h"
#include "connectors/sqlite/database.h"
#include "connectors/sqlite/sqlite.h"
#include "connectors/sqlite/types.h"

namespace towline {
namespace sqlite {
namespace {

template <typename Number>
bool ParseWhole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

int Bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  if (!value.text) return sqlite3_bind_null(statement, index);
  const std::string& text = *value.text;
  if (value.kind == SqlKind::kBoolean) return sqlite3_bind_int(statement, index, text == "true" ? 1 : 0);
  if (value.kind == SqlKind::kBinary)
    return sqlite3_bind_blob64(statement, index, text.data(), text.size(), SQLITE_STATIC);
  if (value.kind == SqlKind::kInteger || value.kind == SqlKind::kNumber) {
    if (int64_t whole = 0; ParseWhole(text, whole)) return sqlite3_bind_int64(statement, index, whole);
    if (double number = 0; ParseWhole(text, number)) return sqlite3_bind_double(statement, index, number);
  }
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

// A bare ? takes the parameter after `next`, through the whole script.
Status BindAll(sqlite3_stmt* statement, const std::vector<SqlParameter>& parameters, size_t& next) {
  for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index) {
    const char* written = sqlite3_bind_parameter_name(statement, index);
    size_t position = 0;
    if (written == nullptr) {
      position = next++;
    } else if (const std::string_view name = written + 1; ParseWhole(name, position)) {
      --position;
    } else {
      const auto is_named = [&](const SqlParameter& parameter) {
        return arrow::internal::AsciiEqualsCaseInsensitive(parameter.name, name);
      };
      position = std::ranges::find_if(parameters, is_named) - parameters.begin();
    }
    if (position >= parameters.size())
      return Failure("parameter {} is given no value", written != nullptr ? written : "?");
    const int code = Bind(statement, index, parameters[position].value);
    if (code != SQLITE_OK) return Failure("SQLite: {}", sqlite3_errstr(code));
  }
  return Status::OK();
}

SqlValue ValueAt(sqlite3_stmt* statement, int column) {
  const char* declaration = sqlite3_column_decltype(statement, column);
  const Type declared = TypeOfDeclared(declaration != nullptr ? declaration : "");
  const arrow::Type::type meant = declared ? declared->id() : arrow::Type::NA;
  const int stored = sqlite3_column_type(statement, column);
  if (stored == SQLITE_NULL) return {};
  if (stored == SQLITE_FLOAT) return {SqlKind::kNumber, fmt::to_string(sqlite3_column_double(statement, column))};
  if (stored == SQLITE_INTEGER) {
    const int64_t number = sqlite3_column_int64(statement, column);
    if (meant == arrow::Type::BOOL && (number == 0 || number == 1))
      return {SqlKind::kBoolean, fmt::to_string(number == 1)};
    return {SqlKind::kInteger, std::to_string(number)};
  }
  // Dates stay the text that they are stored as, since SQLite will compare them as text.
  const void* bytes =
      stored == SQLITE_BLOB ? sqlite3_column_blob(statement, column) : sqlite3_column_text(statement, column);
  const int size = sqlite3_column_bytes(statement, column);
  return {stored == SQLITE_BLOB ? SqlKind::kBinary : SqlKind::kText,
          size > 0 ? std::string(static_cast<const char*>(bytes), size) : std::string()};
}

class Session final : public SqlSession {
 public:
  explicit Session(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  Result<SqlOutcome> Run(const std::string& script, const std::vector<SqlParameter>& parameters) override {
    SqlOutcome outcome;
    const int64_t changes_before = sqlite3_total_changes64(database_->handle());
    size_t next_parameter = 0;
    for (std::string_view rest = script;;) {
      ARROW_ASSIGN_OR_RAISE(const Statement statement, database_->PrepareNext(rest));
      if (!statement) break;
      ARROW_RETURN_NOT_OK(BindAll(statement.get(), parameters, next_parameter));
      ARROW_ASSIGN_OR_RAISE(ResultSet rows, Fetch(statement.get()));
      if (!rows.columns.empty()) outcome.result_sets.push_back(std::move(rows));
    }
    outcome.rows_affected = sqlite3_total_changes64(database_->handle()) - changes_before;
    return outcome;
  }

  Result<SqlOutcome> Call(const std::string& procedure, const std::vector<SqlParameter>& /*arguments*/) override {
    return Failure("SQLite has no stored procedures, so {} cannot be called; give the activity \"sql\" in the bindings",
                   procedure);
  }

  Result<std::optional<std::string>> NameOfTable(const std::string& table) override {
    ARROW_ASSIGN_OR_RAISE(const auto found, FindTable(*database_, table));
    return found.transform([](const TableEntry& entry) { return sql::QuoteName(entry.name); });
  }

  bool in_transaction() const override { return sqlite3_get_autocommit(database_->handle()) == 0; }

 private:
  Result<ResultSet> Fetch(sqlite3_stmt* statement) {
    ResultSet set;
    const int width = sqlite3_column_count(statement);
    for (int i = 0; i < width; ++i) set.columns.emplace_back(sqlite3_column_name(statement, i));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool has_row, database_->Step(statement));
      const bool full = set.rows.size() >= most_rows();
      if (!has_row || (full && sqlite3_stmt_readonly(statement) != 0)) return set;
      if (full) continue;
      std::vector<SqlValue>& row = set.rows.emplace_back();
      for (int i = 0; i < width; ++i) row.push_back(ValueAt(statement, i));
    }
  }

  std::unique_ptr<Database> database_;
};

}  // namespace
}  // namespace sqlite

Result<std::unique_ptr<SqlSession>> OpenSqliteSession(const Location& location, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(auto database, sqlite::Database::Open(std::string(location.path()),
                                                              sqlite::Database::Access::kCreate, context.stop_token()));
  return std::make_unique<sqlite::Session>(std::move(database));
}

}  // namespace towline
