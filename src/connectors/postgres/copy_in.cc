#include "connectors/postgres/copy_in.h"

#include <poll.h>

#include <array>
#include <cstdlib>

#include "connectors/postgres/bytes.h"
#include "connectors/postgres/server_error.h"

namespace towline::postgres {
namespace {

// The server takes a message whole before it looks at a row.
constexpr size_t kCopyMessageBytes = 128 << 10;

}  // namespace

Result<std::unique_ptr<CopyIn>> CopyIn::Start(Connection& connection, const std::string& sql, bool binary) {
  auto copy = std::make_unique<CopyIn>(connection, binary);
  if (Channel::IsPossible(connection)) {
    ARROW_RETURN_NOT_OK(copy->WithReason(copy->channel_.emplace(connection).SendQuery(sql)));
    ARROW_RETURN_NOT_OK(copy->AwaitServer(copy->copying_));
  } else {
    ARROW_RETURN_NOT_OK(copy->StartOnLibpq(sql));
  }
  if (binary) ARROW_RETURN_NOT_OK(copy->Send(kBinaryHeader));
  return copy;
}

Status CopyIn::Send(std::string_view rows) {
  ARROW_RETURN_NOT_OK(connection_.CheckStop());
  for (; !rows.empty(); rows.remove_prefix(std::min(rows.size(), kCopyMessageBytes))) {
    const std::string_view part = rows.substr(0, kCopyMessageBytes);
    if (channel_) {
      ARROW_RETURN_NOT_OK(WithReason(channel_->SendMessage('d', part, [this] { return TakeInput(); })));
    } else {
      PGconn* const handle = connection_.handle();
      if (PQputCopyData(handle, part.data(), part.size()) != 1) return connection_.Lost(PQerrorMessage(handle));
      ARROW_RETURN_NOT_OK(connection_.Flush());
    }
  }
  if (channel_) ARROW_RETURN_NOT_OK(WithReason(TakeInput()));
  return failed_.ok() ? failed_ : AwaitServer(ended_);
}

Result<int64_t> CopyIn::Finish() {
  if (binary_) ARROW_RETURN_NOT_OK(Send(kBinaryTrailer));
  if (!channel_) return FinishOnLibpq();
  ARROW_RETURN_NOT_OK(WithReason(channel_->SendMessage('c', {}, [this] { return TakeInput(); })));  // CopyDone
  ARROW_RETURN_NOT_OK(AwaitServer(ended_));
  channel_.reset();
  return stored_rows_;
}

// A server that hangs up has usually said why.
Status CopyIn::WithReason(const Status& status) {
  if (status.ok() || FaultOf(status) == Fault::kStopped) return status;
  std::ignore = TakeInput();
  return failed_ & status;
}

Status CopyIn::AwaitServer(const bool& condition) {
  while (!condition && !ended_) {
    ARROW_RETURN_NOT_OK(connection_.Wait(POLLIN, "the server to store the rows"));
    if (const Status taken = TakeInput(); !taken.ok()) return failed_ & taken;
  }
  if (ended_) connection_.set_busy(false);
  return failed_;
}

Status CopyIn::TakeInput() {
  std::array<char, 4096> room;
  for (size_t got = room.size(); got == room.size();) {
    ARROW_ASSIGN_OR_RAISE(got, channel_->TryReceive(room));
    input_.append(room.data(), got);
    while (input_.size() >= kMessageHeaderBytes) {
      const size_t size = size_t{1} + LoadBig<uint32_t>(&input_[1]);
      if (size < kMessageHeaderBytes) return connection_.Lost("the server sent a malformed message");
      if (input_.size() < size) break;
      const char type = input_[0];
      const std::string body = input_.substr(kMessageHeaderBytes, size - kMessageHeaderBytes);
      input_.erase(0, size);
      if (type == 'E') failed_ &= ServerError(body);
      if (type == 'C' && body.starts_with("COPY ")) stored_rows_ = std::strtoll(&body[5], nullptr, 10);
      copying_ |= type == 'G';  // CopyInResponse
      ended_ |= type == 'Z';    // ReadyForQuery
    }
  }
  return Status::OK();
}

Status CopyIn::StartOnLibpq(const std::string& sql) {
  ARROW_RETURN_NOT_OK(connection_.Send(sql));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto result, connection_.NextResult());
    if (result == nullptr) return Failure("the server did not start the COPY");
    if (PQresultStatus(result.get()) == PGRES_COPY_IN) return Status::OK();
  }
}

Result<int64_t> CopyIn::FinishOnLibpq() {
  if (PQputCopyEnd(connection_.handle(), nullptr) != 1) return connection_.Lost(PQerrorMessage(connection_.handle()));
  ARROW_RETURN_NOT_OK(connection_.Flush());
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto result, connection_.NextResult());
    if (result == nullptr) return stored_rows_;
    stored_rows_ = std::strtoll(PQcmdTuples(result.get()), nullptr, 10);
  }
}

}  // namespace towline::postgres
