#include "connectors/sqlite/database.h"

#include <thread>

#include "connectors/sql/text.h"

namespace towline::sqlite {

Result<std::unique_ptr<Database>> Database::Open(const std::string& path, Access access, std::stop_token stop) {
  // The statistics take a process-wide lock on every allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  if (path.empty()) return BadUsage("write a SQLite database as sqlite:PATH");

  std::unique_ptr<Database> database(new Database(path, std::move(stop)));
  const int flags = SQLITE_OPEN_NOMUTEX | (access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                    (access == Access::kCreate ? SQLITE_OPEN_CREATE : 0);
  // ":memory:" and "file:..." have other meanings without the "./".
  const std::string literal_path = path.starts_with('/') ? path : "./" + path;
  if (sqlite3_open_v2(literal_path.c_str(), &database->handle_, flags, nullptr) != SQLITE_OK) {
    errno = sqlite3_system_errno(database->handle_);
    return SystemError("open", path);
  }
  sqlite3* handle = database->handle_;
  // Otherwise a misspelt "name" is taken for a text.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);

  constexpr int kInstructionsPerCheck = 100'000;
  static constexpr std::chrono::milliseconds kPause{10};
  const auto is_stopped = [](void* self) -> int { return static_cast<Database*>(self)->stop_.stop_requested(); };
  const auto keep_waiting = [](void* self, int tries) -> int {
    const auto& waiting = *static_cast<Database*>(self);
    if (waiting.stop_.stop_requested() || tries * kPause >= waiting.lock_wait_) return 0;
    std::this_thread::sleep_for(kPause);
    return 1;
  };
  sqlite3_progress_handler(handle, kInstructionsPerCheck, is_stopped, database.get());
  sqlite3_busy_handler(handle, keep_waiting, database.get());
  return database;
}

Result<Statement> Database::Prepare(const std::string& sql) {
  sqlite3_stmt* prepared = nullptr;
  const char* rest = nullptr;
  if (sqlite3_prepare_v2(handle_, sql.c_str(), -1, &prepared, &rest) != SQLITE_OK) return LastError();
  Statement statement(prepared);
  if (*rest != '\0') return BadUsage("a query or condition must be one statement");
  return statement;
}

Result<Statement> Database::PrepareNext(std::string_view& script) {
  if (script.contains('\0')) return BadUsage("SQL cannot hold a NUL character");
  sqlite3_stmt* prepared = nullptr;
  while (prepared == nullptr && !script.empty()) {
    const char* rest = nullptr;
    if (sqlite3_prepare_v2(handle_, script.data(), static_cast<int>(script.size()), &prepared, &rest) != SQLITE_OK) {
      return LastError();
    }
    script.remove_prefix(rest - script.data());
  }
  return Statement(prepared);
}

Status Database::ExecuteAll(std::string_view script) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const Statement statement, PrepareNext(script));
    if (!statement) return Status::OK();
    for (bool has_row = true; has_row;) {
      ARROW_ASSIGN_OR_RAISE(has_row, Step(statement.get()));
    }
  }
}

Result<bool> Database::Step(sqlite3_stmt* statement) {
  const int code = sqlite3_step(statement);
  if (code != SQLITE_ROW && code != SQLITE_DONE) return LastError();
  return code == SQLITE_ROW;
}

Result<std::vector<sql::TextRow>> Database::Query(const std::string& sql) {
  ARROW_ASSIGN_OR_RAISE(const Statement statement, Prepare(sql));
  std::vector<sql::TextRow> rows;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool has_row, Step(statement.get()));
    if (!has_row) return rows;
    sql::TextRow& row = rows.emplace_back(sqlite3_column_count(statement.get()));
    for (int i = 0; i < std::ssize(row); ++i) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement.get(), i));
      if (text != nullptr) row[i].emplace(text, sqlite3_column_bytes(statement.get(), i));
    }
  }
}

Result<int64_t> Database::QueryNumber(const std::string& sql) {
  ARROW_ASSIGN_OR_RAISE(const Statement statement, Prepare(sql));
  ARROW_ASSIGN_OR_RAISE(const bool has_row, Step(statement.get()));
  return has_row ? sqlite3_column_int64(statement.get(), 0) : 0;
}

Status Database::LastError() const {
  if (stop_.stop_requested()) return Stopped();
  switch (sqlite3_errcode(handle_)) {
    case SQLITE_BUSY:
      return MakeError(Fault::kTransient, fmt::format("{}: another connection held a lock for over {} seconds", path_,
                                                      lock_wait_.count() / 1000));
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
      return BadData("{}: {}", path_, sqlite3_errmsg(handle_));
    default:
      return Failure("{}: {}", path_, sqlite3_errmsg(handle_));
  }
}

Result<std::optional<TableEntry>> FindTable(Database& database, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      database.Query(
          fmt::format("SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND name = {} COLLATE NOCASE",
                      sql::QuoteText(name))));
  if (rows.empty()) return std::nullopt;
  return TableEntry{*rows[0][0], *rows[0][1], rows[0][2] == "1"};
}

}  // namespace towline::sqlite
