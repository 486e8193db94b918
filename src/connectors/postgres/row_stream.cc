#include "connectors/postgres/row_stream.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "connectors/postgres/bytes.h"
#include "connectors/postgres/server_error.h"

namespace towline::postgres {
namespace {

void AppendMessage(char type, std::string_view body, std::string& messages) {
  std::array<char, kMessageHeaderBytes> header{type};
  StoreBig(&header[1], static_cast<uint32_t>(body.size() + sizeof(uint32_t)));
  messages.append(header.data(), header.size()).append(body);
}

// Only the extended protocol has a format for each column. Its DataRow is laid out as a row of a binary COPY.
std::string MessagesFor(const RowRequest& request) {
  using namespace std::string_literals;
  std::string messages;
  const auto run = [&](const std::string& sql, const std::vector<bool>& plain_text) {
    std::string bind(8 + 2 * plain_text.size(), '\0');  // No names and no parameters.
    char* out = StoreBig(&bind[6], static_cast<int16_t>(plain_text.size()));
    for (const bool text : plain_text) out = StoreBig<int16_t>(out, text ? 0 : 1);
    AppendMessage('P', '\0' + sql + "\0\0\0"s, messages);
    AppendMessage('B', bind, messages);
    AppendMessage('E', "\0\0\0\0\0"s, messages);
  };
  for (const std::string& setting : request.settings) run(setting, {});
  for (const std::string& query : request.queries) run(query, request.plain_text);
  AppendMessage('S', "", messages);
  return messages;
}

std::string CopyStatementsFor(const RowRequest& request) {
  std::string sql;
  for (const std::string& setting : request.settings) sql += setting + "; ";
  for (const std::string& query : request.queries) sql += fmt::format("COPY ({}) TO STDOUT (FORMAT binary); ", query);
  return sql;
}

}  // namespace

int64_t RowBlock::bytes() const {
  return rows_.empty() ? 0 : rows_.back().data() + rows_.back().size() - rows_.front().data();
}

WireRows RowBlock::Pack() {
  char* end = data();
  for (const std::string_view row : rows_) {
    std::memmove(end, row.data(), row.size());
    end += row.size();
  }
  return {{data(), end}, std::ssize(rows_)};
}

Status RowBlock::Reset(size_t capacity, std::string_view start) {
  rows_.clear();
  std::unique_ptr<arrow::Buffer> earlier;
  if (buffer_ == nullptr || this->capacity() != capacity) {
    earlier = std::move(buffer_);
    ARROW_ASSIGN_OR_RAISE(buffer_, arrow::AllocateBuffer(capacity + kPaddingBytes));
  }
  if (!start.empty()) std::memmove(data(), start.data(), start.size());
  return Status::OK();
}

Result<std::unique_ptr<RowStream>> RowStream::Start(Connection& connection, const RowRequest& request) {
  auto stream = std::make_unique<RowStream>(connection);
  Status sent;
  if (Channel::IsPossible(connection)) {
    // The queries of many partitions may not fit in the socket before the first one's rows come back.
    const auto take_input = [&]() -> Status {
      std::array<char, 16 << 10> room;
      ARROW_ASSIGN_OR_RAISE(const size_t got, stream->channel_->TryReceive(room));
      stream->unparsed_.append(room.data(), got);
      return Status::OK();
    };
    sent = stream->channel_.emplace(connection).SendMessages(MessagesFor(request), take_input);
  } else {
    sent = connection.Send(CopyStatementsFor(request));
  }
  stream->ended_ = !sent.ok();
  ARROW_RETURN_NOT_OK(sent);
  return stream;
}

// Reading to the end keeps the connection, which may hold the snapshot.
RowStream::~RowStream() {
  if (ended_) return;
  const Connection::Unstoppable unstoppable(connection_, std::chrono::seconds(3));
  connection_.Cancel();
  for (RowBlock block; Next(block).ValueOr(false);) {
  }
}

Result<bool> RowStream::Next(RowBlock& block) {
  block.rows_.clear();
  if (!ended_) {
    ARROW_RETURN_NOT_OK(connection_.CheckStop());
    const Status filled = channel_ ? FillFromChannel(block) : FillFromLibpq(block);
    if (FaultOf(filled) == Fault::kStopped) return filled;
    failed_ &= filled;  // The server's own reason, if it gave one, comes first.
    ended_ |= !filled.ok();
    rows_seen_ += std::ssize(block.rows_);
  }
  if (ended_) {
    ARROW_RETURN_NOT_OK(failed_);
    if (rows_seen_ != rows_reported_)
      return Failure("the server sent {} rows, but counted {}", rows_seen_, rows_reported_);
  }
  return !block.rows_.empty();
}

// A COPY has one message for each row. The first has the header in front, and the last is the trailer.
void RowStream::TakeData(std::string_view data, RowBlock& block) {
  if (header_due_) {
    header_due_ = false;
    if (!data.starts_with(kBinaryHeader)) {
      failed_ &= Failure("the server's COPY does not start with the binary header");
      return;
    }
    data.remove_prefix(kBinaryHeader.size());
  }
  if (data.size() > kBinaryTrailer.size()) block.rows_.push_back(data);
}

void RowStream::TakeMessage(char type, std::string_view body) {
  switch (type) {
    case 'C':  // CommandComplete
      if (body.starts_with("SELECT ") || body.starts_with("COPY ")) {
        rows_reported_ += std::strtoll(std::string(body.substr(body.find(' '))).c_str(), nullptr, 10);
      }
      break;
    case 'E':
      failed_ &= ServerError(body);
      break;
    case 'Z':  // ReadyForQuery
      ended_ = true;
      connection_.set_busy(false);
      break;
    default:
      break;
  }
}

Status RowStream::FillFromChannel(RowBlock& block) {
  size_t filled = unparsed_.size();
  size_t parsed = 0;
  ARROW_RETURN_NOT_OK(block.Reset(std::max<size_t>(kBatchBytes, filled), unparsed_));
  Status status;
  while (status.ok()) {
    const char* const data = block.data();
    size_t needed = kMessageHeaderBytes;
    while (filled - parsed >= kMessageHeaderBytes) {
      const auto length = LoadBig<int32_t>(data + parsed + 1);
      if (length < 4) return connection_.Lost("the server sent a malformed message");
      needed = size_t{1} + length;
      if (filled - parsed < needed) break;
      const std::string_view body(data + parsed + kMessageHeaderBytes, needed - kMessageHeaderBytes);
      if (data[parsed] == 'D') [[likely]] {
        block.rows_.push_back(body);
      } else {
        TakeMessage(data[parsed], body);
      }
      parsed += std::exchange(needed, kMessageHeaderBytes);
    }
    if (ended_) break;
    if (filled == block.capacity()) {
      if (!block.rows_.empty()) break;
      ARROW_RETURN_NOT_OK(block.Reset(std::max<size_t>(kBatchBytes, needed), {data + parsed, data + filled}));
      filled -= std::exchange(parsed, 0);
    }
    const Result<size_t> got = channel_->Receive({block.data() + filled, block.capacity() - filled}, "rows");
    status = got.status();
    filled += got.ok() ? *got : 0;
  }
  unparsed_.assign(block.data() + parsed, filled - parsed);
  return status;
}

Status RowStream::FillFromLibpq(RowBlock& block) {
  ARROW_RETURN_NOT_OK(block.Reset(std::max<size_t>(kBatchBytes, unparsed_.size()), {}));
  for (size_t filled = 0; !ended_;) {
    if (!unparsed_.empty()) {
      if (unparsed_.size() > block.capacity() - filled) {
        if (!block.rows_.empty()) break;
        ARROW_RETURN_NOT_OK(block.Reset(std::max<size_t>(kBatchBytes, unparsed_.size()), {}));
        filled = 0;
      }
      TakeData({block.data() + filled, unparsed_.copy(block.data() + filled, unparsed_.size())}, block);
      filled += unparsed_.size();
      unparsed_.clear();
    } else if (copying_) {
      char* row = nullptr;
      const int size = PQgetCopyData(connection_.handle(), &row, /*async=*/1);
      if (size == 0) ARROW_RETURN_NOT_OK(connection_.AwaitInput("rows"));
      if (size > 0) unparsed_.assign(row, size);
      PQfreemem(row);
      copying_ = size >= 0;
    } else {
      ARROW_ASSIGN_OR_RAISE(const auto result, connection_.NextResult());
      ended_ = result == nullptr;
      if (ended_) break;
      header_due_ = copying_ = PQresultStatus(result.get()) == PGRES_COPY_OUT;
      TakeMessage('C', PQcmdStatus(result.get()));
    }
  }
  return Status::OK();
}

}  // namespace towline::postgres
