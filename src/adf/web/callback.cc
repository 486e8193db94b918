#include "adf/web/callback.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <memory>
#include <optional>

#include "adf/guid.h"
#include "adf/json.h"
#include "engine/stopwatch.h"
#include "stores/http/client.h"
#include "stores/http/text.h"

namespace towline::adf {
namespace {

constexpr size_t kMostRequestBytes = 4 << 20;
constexpr double kSecondsForRequest = 10;

bool Readable(const local::Descriptor& socket) {
  pollfd wanted{.fd = socket.get(), .events = POLLIN};
  return ::poll(&wanted, 1, 100) > 0;
}

// One caller. Its reads give nothing once it has hung up, or has taken too long or sent too much.
class Caller {
 public:
  Caller(local::Descriptor socket, std::stop_token stop) : socket_(std::move(socket)), stop_(std::move(stop)) {}

  std::optional<std::string> ReadLine() {
    while (received_.find("\r\n", taken_) == std::string::npos) {
      if (!Receive()) return std::nullopt;
    }
    std::optional<std::string> line = Read(received_.find("\r\n", taken_) - taken_);
    taken_ += 2;
    return line;
  }

  std::optional<std::string> Read(size_t bytes) {
    while (received_.size() - taken_ < bytes) {
      if (!Receive()) return std::nullopt;
    }
    return received_.substr(std::exchange(taken_, taken_ + bytes), bytes);
  }

  void Send(std::string_view text) { ::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL); }
  void Answer(std::string_view status) {
    Send(fmt::format("HTTP/1.1 {}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status));
  }

 private:
  bool Receive() {
    while (!stop_.stop_requested() && watch_.seconds() < kSecondsForRequest && received_.size() < kMostRequestBytes) {
      if (!Readable(socket_)) continue;
      std::array<char, 16384> buffer{};
      const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (count > 0) received_.append(buffer.data(), count);
      return count > 0;
    }
    return false;
  }

  const local::Descriptor socket_;
  const std::stop_token stop_;
  const Stopwatch watch_;
  std::string received_;
  size_t taken_ = 0;
};

std::optional<std::string> ReadChunks(Caller& caller) {
  std::string body;
  while (const std::optional<std::string> line = caller.ReadLine()) {
    size_t bytes = 0;
    if (std::from_chars(line->data(), line->data() + line->size(), bytes, 16).ec != std::errc()) break;
    const std::optional<std::string> chunk = caller.Read(bytes);
    if (!chunk || !caller.ReadLine()) break;
    if (bytes == 0) return body;
    body += *chunk;
  }
  return std::nullopt;
}

std::optional<std::string> ReadBody(Caller& caller) {
  size_t bytes = 0;
  bool chunked = false;
  while (const std::optional<std::string> line = caller.ReadLine()) {
    if (line->empty()) return chunked ? ReadChunks(caller) : caller.Read(bytes);
    const std::string_view name = std::string_view(*line).substr(0, line->find(':'));
    const std::string_view value = Trimmed(std::string_view(*line).substr(line->find(':') + 1));
    if (SameName(name, "Content-Length")) bytes = http::ParseInteger(value).value_or(-1);
    if (SameName(name, "Transfer-Encoding")) chunked = true;
    if (SameName(name, "Expect")) caller.Send("HTTP/1.1 100 Continue\r\n\r\n");
  }
  return std::nullopt;
}

}  // namespace

Result<Callback> Callback::Listen() {
  std::string host = http::FirstVariable({"TOWLINE_CALLBACK_HOST"});
  if (host.empty()) host = "127.0.0.1";
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), "0", &hints, &found); error != 0) {
    return BadUsage("TOWLINE_CALLBACK_HOST: {}: {}", Excerpt(host), ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> address(found, ::freeaddrinfo);

  Callback callback;
  callback.socket_ = local::Descriptor(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int socket = callback.socket_.get();
  std::array<char, NI_MAXSERV> port{};
  if (::bind(socket, address->ai_addr, address->ai_addrlen) != 0 || ::listen(socket, SOMAXCONN) != 0 ||
      ::getsockname(socket, address->ai_addr, &address->ai_addrlen) != 0 ||
      ::getnameinfo(address->ai_addr, address->ai_addrlen, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV) != 0) {
    return SystemError("listen for the callback on", host);
  }
  callback.path_ = "/callback/" + NewGuid();
  callback.url_ =
      fmt::format("http://{}:{}{}", host.contains(':') ? "[" + host + "]" : host, port.data(), callback.path_);
  return callback;
}

Result<std::string> Callback::Await(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    if (!Readable(socket_)) continue;
    local::Descriptor accepted(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!accepted.is_open()) continue;
    Caller caller(std::move(accepted), stop);
    const std::string first_line = caller.ReadLine().value_or("");
    const bool awaited = first_line.starts_with("POST " + path_ + " ") || first_line.starts_with("POST " + path_ + "?");
    const std::optional<std::string> body = ReadBody(caller);
    caller.Answer(!body ? "400 Bad Request" : awaited ? "200 OK" : "404 Not Found");
    if (awaited && body) return *body;
  }
  return Stopped();
}

}  // namespace towline::adf
