#pragma once

#include <libssh2_sftp.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/status.h"
#include "stores/local/descriptor.h"

namespace towline::sftp {

struct Login {
  std::string host;
  int port = 22;
  std::string user;
  std::string password;
  std::string key_file;  // Empty: the agent's keys, and the usual files.
  std::string key_passphrase;
  std::string known_hosts;
  std::string host_key;  // "SHA256:...". Where it is set, it takes the place of `known_hosts`.
  int timeout_seconds = 60;
};

// One signed-in connection. One thread uses it at a time. When `stop` is set, what waits on it fails.
class Session {
 public:
  static Result<std::unique_ptr<Session>> Open(const Login& login, const std::stop_token& stop);

  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  LIBSSH2_SFTP* sftp() const { return sftp_; }
  bool usable() const { return !broken_ && !stop_.stop_requested(); }

  // These describe the call that has just failed. Trouble with the connection is kTransient.
  Status Error();
  bool missing() const;

 private:
  Status Connect(const Login& login);
  Status Handshake(const Login& login);
  Status CheckHostKey(const Login& login, LIBSSH2_KNOWNHOSTS* known);
  Status SignIn(const Login& login);
  bool SignInWithAgent(const Login& login);

  std::stop_token stop_;
  local::Descriptor socket_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  LIBSSH2_SESSION* session_ = nullptr;
  LIBSSH2_SFTP* sftp_ = nullptr;
  bool broken_ = false;
};

}  // namespace towline::sftp
