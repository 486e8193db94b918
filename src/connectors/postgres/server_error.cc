#include "connectors/postgres/server_error.h"

#include <postgres_ext.h>

#include <ranges>

namespace towline::postgres {
namespace {

Fault FaultOfState(std::string_view state) {
  if (state.starts_with("22") || state.starts_with("23")) return Fault::kBadData;
  // A lost connection, a rollback (which includes a recovery conflict), a shutdown, a full server, a busy lock.
  for (const std::string_view transient : {"08", "40", "57P", "53300", "55P03"}) {
    if (state.starts_with(transient)) return Fault::kTransient;
  }
  return Fault::kFatal;
}

// From "COPY t, line 7, column c: value". The line counts one connection's rows, so it would mislead.
std::string_view ColumnOfContext(std::string_view context) {
  constexpr std::string_view kLabel = ", column ";
  const size_t label = context.find(kLabel, context.find("COPY "));
  if (label == std::string_view::npos) return {};
  context.remove_prefix(label + kLabel.size());
  return context.substr(0, std::min(context.find(": \""), context.find('\n')));
}

std::string_view RemedyOf(const ErrorFields& field) {
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  if (field(PG_DIAG_SOURCE_FUNCTION) == "check_enable_rls") {
    return "use a role that bypasses row-level security; to read only the rows it shows, pass --allow-row-security";
  }
  if (state == "55P03") return "another session holds a lock on the table; try again later, or raise lock_timeout";
  if (state == "40001") return "on a standby, turn on hot_standby_feedback or raise max_standby_streaming_delay";
  return field(PG_DIAG_MESSAGE_HINT);
}

}  // namespace

std::string OneLine(std::string_view text) {
  std::string line;
  for (const auto part : std::views::split(text, '\n')) {
    const std::string_view words(part);
    if (const size_t start = words.find_first_not_of(" \t"); start != std::string_view::npos) {
      line.append(line.empty() ? "" : " ").append(words.substr(start));
    }
  }
  if (line.ends_with('.')) line.pop_back();
  return line;
}

Status ServerError(const ErrorFields& field) {
  constexpr size_t kMostBytes = 500;  // The server quotes a bad value whole.
  const auto brief = [](std::string_view text) {
    if (text.size() <= kMostBytes) return OneLine(text);
    return OneLine(text.substr(0, text.rfind(' ', kMostBytes))) + " ...";
  };
  std::string message = brief(field(PG_DIAG_MESSAGE_PRIMARY));
  if (const auto column = ColumnOfContext(field(PG_DIAG_CONTEXT)); !column.empty()) {
    message = fmt::format("column {}: {}", column, message);
  }
  if (const auto detail = field(PG_DIAG_MESSAGE_DETAIL); !detail.empty()) message += " (" + brief(detail) + ")";
  if (const auto remedy = RemedyOf(field); !remedy.empty()) message += "; " + brief(remedy);
  return MakeError(FaultOfState(field(PG_DIAG_SQLSTATE)), std::move(message));
}

Status ServerError(std::string_view body) {
  return ServerError([body](char code) -> std::string_view {
    for (const auto entry : std::views::split(body, '\0')) {
      if (!entry.empty() && entry.front() == code) return std::string_view(entry).substr(1);
    }
    return {};
  });
}

}  // namespace towline::postgres
