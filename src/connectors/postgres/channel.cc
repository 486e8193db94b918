#include "connectors/postgres/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "connectors/postgres/bytes.h"

namespace towline::postgres {
namespace {

// The server sends 8 kB at a time, and waking us for each costs both sides.
constexpr int kLowWaterBytes = 256 << 10;
constexpr size_t kLongStreamBytes = 128 << 10;
constexpr int kTailMillis = 1;

constexpr std::string_view kClosed = "the server closed it";

}  // namespace

Channel::Channel(Connection& connection)
    : connection_(connection),
      socket_(PQsocket(connection.handle())),
      tls_(static_cast<SSL*>(PQsslStruct(connection.handle(), "OpenSSL"))) {
  if (tls_ == nullptr) return;
  // Without a buffer beneath it, OpenSSL makes two system calls for each record.
  BIO* const buffer = BIO_new(BIO_f_buffer());
  BIO_set_read_buffer_size(buffer, kLowWaterBytes);
  BIO* const socket = SSL_get_rbio(tls_);
  BIO_up_ref(socket);
  SSL_set0_rbio(tls_, BIO_push(buffer, socket));
}

Channel::~Channel() {
  SetLowWater(1);
  if (tls_ != nullptr) SSL_set0_rbio(tls_, BIO_pop(SSL_get_rbio(tls_)));
}

void Channel::SetLowWater(int bytes) {
  if (std::exchange(low_water_, bytes) != bytes) setsockopt(socket_, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

Status Channel::CheckTlsFailure(int outcome) const {
  const int error = SSL_get_error(tls_, outcome);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return Status::OK();
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return connection_.Lost(reason != nullptr ? reason : kClosed);
}

Status Channel::CheckSocketFailure() const {
  if (errno == EAGAIN || errno == EINTR) return Status::OK();
  return connection_.Lost(std::generic_category().message(errno));
}

Result<size_t> Channel::TryReceive(std::span<char> room) {
  size_t filled = 0;
  if (tls_ != nullptr) {
    ERR_clear_error();
    int outcome = 1;
    for (size_t got = 0; filled < room.size() && outcome == 1; filled += std::exchange(got, 0)) {
      outcome = SSL_read_ex(tls_, room.data() + filled, room.size() - filled, &got);
    }
    // What came before a failure may be the server's reason for it.
    if (filled == 0) ARROW_RETURN_NOT_OK(CheckTlsFailure(outcome));
  } else {
    const ssize_t got = recv(socket_, room.data(), room.size(), 0);
    if (got == 0) return connection_.Lost(kClosed);
    if (got < 0) ARROW_RETURN_NOT_OK(CheckSocketFailure());
    filled = std::max<ssize_t>(got, 0);
  }
  received_ += filled;
  emptied_ = filled < room.size();
  return filled;
}

Result<size_t> Channel::Receive(std::span<char> room, std::string_view awaited) {
  if (emptied_ && received_ >= kLongStreamBytes) {
    // The end of the stream may never reach the mark, so this wait is short.
    SetLowWater(kLowWaterBytes);
    pollfd request{socket_, POLLIN, 0};
    poll(&request, 1, kTailMillis);
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const size_t got, TryReceive(room));
    if (got > 0) return got;
    SetLowWater(1);
    ARROW_RETURN_NOT_OK(connection_.Wait(POLLIN, awaited));
  }
}

Status Channel::SendAll(std::string_view bytes, bool more_follows, const std::function<Status()>& take_input) {
  while (!bytes.empty()) {
    size_t sent = 0;
    if (tls_ != nullptr) {
      ERR_clear_error();
      const int outcome = SSL_write_ex(tls_, bytes.data(), bytes.size(), &sent);
      if (outcome != 1) ARROW_RETURN_NOT_OK(CheckTlsFailure(outcome));
    } else {
      const ssize_t outcome = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0));
      if (outcome < 0) ARROW_RETURN_NOT_OK(CheckSocketFailure());
      sent = std::max<ssize_t>(outcome, 0);
    }
    bytes.remove_prefix(sent);
    if (bytes.empty()) break;
    if (take_input) ARROW_RETURN_NOT_OK(take_input());
    ARROW_RETURN_NOT_OK(connection_.Wait(take_input ? POLLIN | POLLOUT : POLLOUT, "the server to take data"));
  }
  return Status::OK();
}

Status Channel::SendMessage(char type, std::string_view body, const std::function<Status()>& take_input) {
  std::array<char, kMessageHeaderBytes> header{type};
  StoreBig(&header[1], static_cast<uint32_t>(body.size() + sizeof(uint32_t)));
  ARROW_RETURN_NOT_OK(SendAll({header.data(), header.size()}, !body.empty(), take_input));
  return SendAll(body, false, take_input);
}

Status Channel::BeginExchange() {
  if (!connection_.usable()) return connection_.Lost("an earlier statement was cut short");
  connection_.set_busy(true);
  return Status::OK();
}

Status Channel::SendQuery(const std::string& sql) {
  ARROW_RETURN_NOT_OK(BeginExchange());
  return SendMessage('Q', {sql.c_str(), sql.size() + 1});
}

Status Channel::SendMessages(std::string_view messages, const std::function<Status()>& take_input) {
  ARROW_RETURN_NOT_OK(BeginExchange());
  return SendAll(messages, /*more_follows=*/false, take_input);
}

}  // namespace towline::postgres
