#pragma once

#include <curl/curl.h>
#include <openssl/types.h>

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "stores/http/client.h"

namespace towline::http {

// The certificate authorities. They are read once, at the first handshake: libcurl would parse them for each
// connection.
class Trust {
 public:
  // Where both are empty, libcurl's own bundle.
  Trust(std::string file, std::string folder) : file_(std::move(file)), folder_(std::move(folder)) {}
  ~Trust();

  const std::string& file() const { return file_; }

  // False where they cannot be read.
  bool ApplyTo(SSL_CTX* tls);

 private:
  const std::string file_;
  const std::string folder_;
  std::once_flag loaded_;
  X509_STORE* store_ = nullptr;
};

struct ConnectionOptions {
  std::string proxy;       // Empty: libcurl reads the usual variables.
  std::string http_proxy;  // For plain HTTP only.
  std::chrono::seconds timeout;
  std::shared_ptr<Trust> trust;
  std::stop_token stop;
};

// A libcurl handle and the sockets that it keeps open. It carries one request at a time, on its caller's thread.
class Connection {
 public:
  explicit Connection(ConnectionOptions options);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // `request` must last until the request is done or abandoned.
  Status Begin(const Request& request);

  // Works until the answer is whole or, with `until_body`, until `response().body` holds something.
  Status Advance(bool until_body);

  bool done() const { return request_ == nullptr; }
  Response& response() { return response_; }

 private:
  using Clock = std::chrono::steady_clock;

  static size_t OnHeader(char* data, size_t, size_t size, void* self);
  static size_t OnBody(char* data, size_t, size_t size, void* self);
  static size_t OnSend(char* data, size_t, size_t size, void* self);
  static int OnConnected(void* self, char*, char*, int, int);

  Status SetHeaders(const Headers& headers);
  Status CheckWaiting(Clock::time_point now);
  Status Outcome(CURLcode code);
  Status End(Status status);

  const ConnectionOptions options_;
  CURLM* multi_;
  CURL* easy_;
  curl_slist* header_list_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_text_{};

  const Request* request_ = nullptr;
  Response response_;
  std::string_view unsent_;
  bool connected_ = false;
  bool moved_ = false;  // Bytes went one way or the other since this was last cleared.
  Clock::time_point last_moved_;
  std::optional<Clock::time_point> stop_seen_;
};

}  // namespace towline::http
