#include "adf/activities/database.h"

#include <arrow/util/base64.h>

#include <chrono>

#include "adf/run/timing.h"
#include "connectors/registry.h"

namespace towline::adf {
namespace {

SqlKind KindOf(const std::string& type, const Json& value) {
  if (type.empty()) {
    if (value.is_number()) return value.is_number_integer() ? SqlKind::kInteger : SqlKind::kNumber;
    return value.is_boolean() ? SqlKind::kBoolean : SqlKind::kText;
  }
  if (type.starts_with("int") || type == "byte") return SqlKind::kInteger;
  if (type == "decimal" || type == "double" || type == "single") return SqlKind::kNumber;
  if (type == "boolean") return SqlKind::kBoolean;
  if (type.starts_with("date")) return SqlKind::kTimestamp;
  return type == "byte[]" ? SqlKind::kBinary : SqlKind::kText;
}

Result<SqlValue> ValueOf(const Json& declaration) {
  const Json& value = declaration.is_object() ? Member(declaration, "value") : declaration;
  const SqlKind kind = KindOf(LowerName(AsText(Member(declaration, "type"))), value);
  const std::string text = AsText(value);
  if (value.is_null() || (text.empty() && kind != SqlKind::kText && kind != SqlKind::kBinary)) return SqlValue{kind};
  if (kind == SqlKind::kInteger) {
    ARROW_ASSIGN_OR_RAISE(const int64_t number, AsInteger(value, 0));
    return SqlValue{kind, std::to_string(number)};
  }
  if (kind == SqlKind::kBoolean) {
    ARROW_ASSIGN_OR_RAISE(const bool truth,
                          text == "0" || text == "1" ? Result<bool>(text == "1") : AsBool(value, false));
    return SqlValue{kind, truth ? "true" : "false"};
  }
  if (kind != SqlKind::kBinary) return SqlValue{kind, text};
  ARROW_ASSIGN_OR_RAISE(std::string bytes, Result<std::string>(arrow::util::base64_decode(text)));
  if (arrow::util::base64_encode(bytes) != text) return Failure("its value is not base64");
  return SqlValue{kind, std::move(bytes)};
}

}  // namespace

Status WithSession(const Service& service, const Json& timeout, const ActivityCall& call,
                   const std::function<Status(SqlSession&)>& work) {
  if (!service.is_database()) return Failure("linked service {} is not a database, so it runs no SQL", service.name);
  ARROW_ASSIGN_OR_RAISE(const Connector* connector, ConnectorFor(service.location));
  ARROW_ASSIGN_OR_RAISE(const std::chrono::milliseconds limit, At("the timeout", AsTimespan(timeout, {})));
  ARROW_ASSIGN_OR_RAISE(const Budget::Lease lease, call.services.budget().Take(1, call.stop));
  std::optional<Deadline> deadline;
  if (limit.count() > 0) deadline.emplace(limit, call.stop);
  RunContext context(deadline ? deadline->token() : call.stop);
  ARROW_ASSIGN_OR_RAISE(const auto session, connector->open_session(service.location, context));
  Status done = work(*session);
  if (FaultOf(done) == Fault::kStopped && !call.stop.stop_requested()) {
    return Failure("the SQL did not end within its timeout of {}", AsText(timeout));
  }
  if (!done.ok() || !session->in_transaction()) return done;
  return Failure("the SQL begins a transaction and does not end it, so its work was undone; add COMMIT");
}

Result<std::optional<std::string>> BoundSql(const ActivityCall& call) {
  const Json& bound = Member(call.binding, "sql");
  const Json& written = bound.is_object() ? Member(bound, "query") : bound;
  if (written.is_null()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const Json sql, At("the bound sql", Evaluate(written, call.scope)));
  return AsText(sql);
}

Result<SqlParameter> ParameterOf(std::string name, const Json& declaration) {
  if (name.starts_with('@')) name.erase(0, 1);
  ARROW_ASSIGN_OR_RAISE(SqlValue value, At("parameter " + name, ValueOf(declaration)));
  return SqlParameter{std::move(name), std::move(value)};
}

Result<std::vector<SqlParameter>> ArgumentsOf(const Json& declarations) {
  std::vector<SqlParameter> arguments;
  if (declarations.is_null()) return arguments;
  if (!declarations.is_object()) return Failure("storedProcedureParameters must be an object");
  for (const auto& [name, declaration] : declarations.items()) {
    ARROW_ASSIGN_OR_RAISE(arguments.emplace_back(), ParameterOf(name, declaration));
  }
  return arguments;
}

Result<bool> TableExists(const Service& service, const std::string& table, const ActivityCall& call) {
  std::optional<std::string> found;
  ARROW_RETURN_NOT_OK(WithSession(service, nullptr, call,
                                  [&](SqlSession& session) { return session.NameOfTable(table).Value(&found); }));
  return found.has_value();
}

}  // namespace towline::adf
