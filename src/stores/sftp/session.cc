#include "stores/sftp/session.h"

#include <arrow/util/base64.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace towline::sftp {
namespace {

constexpr int kConnectSeconds = 10;

struct HostKeyKind {
  int known_as;
  const char* methods;
};

constexpr std::array kHostKeyKinds = {
    HostKeyKind{LIBSSH2_KNOWNHOST_KEY_ED25519, "ssh-ed25519"},
    HostKeyKind{LIBSSH2_KNOWNHOST_KEY_ECDSA_256, "ecdsa-sha2-nistp256"},
    HostKeyKind{LIBSSH2_KNOWNHOST_KEY_ECDSA_384, "ecdsa-sha2-nistp384"},
    HostKeyKind{LIBSSH2_KNOWNHOST_KEY_ECDSA_521, "ecdsa-sha2-nistp521"},
    HostKeyKind{LIBSSH2_KNOWNHOST_KEY_SSHRSA, "rsa-sha2-512,rsa-sha2-256,ssh-rsa"},
};

// As OpenSSH, and unlike the library's own look-up, a line for port 22 does not vouch for another port.
int LookUp(LIBSSH2_KNOWNHOSTS* known, const Login& login, std::string_view key, int kind) {
  const std::string name = login.port == 22 ? login.host : fmt::format("[{}]:{}", login.host, login.port);
  return libssh2_knownhost_check(known, name.c_str(), key.data(), key.size(),
                                 LIBSSH2_KNOWNHOST_TYPE_PLAIN | LIBSSH2_KNOWNHOST_KEYENC_RAW | kind, nullptr);
}

std::string_view ReasonOf(unsigned long code) {
  switch (code) {
    case LIBSSH2_FX_NO_SUCH_FILE:
    case LIBSSH2_FX_NO_SUCH_PATH:
      return "no such file or folder";
    case LIBSSH2_FX_PERMISSION_DENIED:
    case LIBSSH2_FX_WRITE_PROTECT:
      return "permission denied";
    case LIBSSH2_FX_OP_UNSUPPORTED:
      return "the server does not support it";
    default:
      return "the server refused it; its disk may be full, or a folder may be in the way";
  }
}

}  // namespace

Result<std::unique_ptr<Session>> Session::Open(const Login& login, const std::stop_token& stop) {
  static const int initialised = libssh2_init(0);
  if (initialised != 0) return Failure("libssh2 cannot start");
  auto session = std::make_unique<Session>();
  session->stop_ = stop;
  Status opened = session->Connect(login);
  if (opened.ok()) opened = session->Handshake(login);
  if (opened.ok()) opened = session->SignIn(login);
  ARROW_RETURN_NOT_OK(stop.stop_requested() ? Stopped() : opened);
  session->sftp_ = libssh2_sftp_init(session->session_);
  if (session->sftp_ == nullptr) return session->Error();
  return session;
}

// Nothing is under way, so there is no need to wait for the server's farewell.
Session::~Session() {
  on_stop_.reset();
  if (session_ == nullptr) return;
  ::shutdown(socket_.get(), SHUT_RDWR);
  if (sftp_ != nullptr) libssh2_sftp_shutdown(sftp_);
  libssh2_session_free(session_);
}

Status Session::Connect(const Login& login) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(login.host.c_str(), std::to_string(login.port).c_str(), &wanted, &found)) {
    return MakeError(error == EAI_AGAIN ? Fault::kTransient : Fault::kFatal,
                     fmt::format("cannot find the host: {}", ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> addresses(found, ::freeaddrinfo);
  int error = 0;
  for (; found != nullptr && !stop_.stop_requested(); found = found->ai_next) {
    on_stop_.reset();
    socket_ = local::Descriptor(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    on_stop_.emplace(stop_, [socket = socket_.get()] { ::shutdown(socket, SHUT_RDWR); });
    const timeval patience{std::min(kConnectSeconds, login.timeout_seconds)};
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (::connect(socket_.get(), found->ai_addr, found->ai_addrlen) == 0) return Status::OK();
    error = errno == EINPROGRESS ? ETIMEDOUT : errno;
  }
  return MakeError(Fault::kTransient, "cannot connect: " + std::generic_category().message(error));
}

Status Session::Handshake(const Login& login) {
  session_ = libssh2_session_init();
  if (session_ == nullptr) return Failure("libssh2 cannot start");
  libssh2_session_set_timeout(session_, login.timeout_seconds * 1000L);
  const std::unique_ptr<LIBSSH2_KNOWNHOSTS, decltype(&libssh2_knownhost_free)> known(libssh2_knownhost_init(session_),
                                                                                     libssh2_knownhost_free);
  // Line by line, since the library gives up on a file at the first line that it does not understand.
  std::ifstream lines(login.known_hosts);
  for (std::string line; login.host_key.empty() && std::getline(lines, line);) {
    libssh2_knownhost_readline(known.get(), line.data(), line.size(), LIBSSH2_KNOWNHOST_FILE_OPENSSH);
  }
  // A server has several keys: ask for a kind that is known.
  std::string first;
  std::string rest;
  for (const HostKeyKind& kind : kHostKeyKinds) {
    const bool listed = LookUp(known.get(), login, "?", kind.known_as) == LIBSSH2_KNOWNHOST_CHECK_MISMATCH;
    (listed ? first : rest) += fmt::format("{},", kind.methods);
  }
  libssh2_session_method_pref(session_, LIBSSH2_METHOD_HOSTKEY, (first + rest).c_str());
  // The library's first choice, ChaCha20, runs at a fraction of the speed of AES in hardware.
  for (const int direction : {LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_CRYPT_SC}) {
    libssh2_session_method_pref(session_, direction,
                                "aes256-gcm@openssh.com,aes128-gcm@openssh.com,aes256-ctr,aes192-ctr,aes128-ctr,"
                                "chacha20-poly1305@openssh.com");
  }
  if (libssh2_session_handshake(session_, socket_.get()) != 0) return Error();
  return CheckHostKey(login, known.get());
}

Status Session::CheckHostKey(const Login& login, LIBSSH2_KNOWNHOSTS* known) {
  constexpr size_t kHashBytes = 32;
  std::string print =
      "SHA256:" + arrow::util::base64_encode({libssh2_hostkey_hash(session_, LIBSSH2_HOSTKEY_HASH_SHA256), kHashBytes});
  print.pop_back();  // The padding, which OpenSSH does not show.
  if (!login.host_key.empty()) {
    if (login.host_key == print || login.host_key == print + "=") return Status::OK();
    return Failure("the server's key is {}, which is not the connection's host_key", print);
  }
  size_t size = 0;
  const char* key = libssh2_session_hostkey(session_, &size, nullptr);
  const int outcome = LookUp(known, login, {key, size}, 0);
  if (outcome == LIBSSH2_KNOWNHOST_CHECK_MATCH) return Status::OK();
  if (outcome == LIBSSH2_KNOWNHOST_CHECK_MISMATCH) {
    return Failure("the server's key {} is not the one in {}; it was changed, or this is another server", print,
                   login.known_hosts);
  }
  return Failure(
      "the server's key {} is not in {}; check it by connecting once with ssh, or give it as a "
      "connection's host_key",
      print, login.known_hosts);
}

bool Session::SignInWithAgent(const Login& login) {
  const std::unique_ptr<LIBSSH2_AGENT, decltype(&libssh2_agent_free)> agent(libssh2_agent_init(session_),
                                                                            libssh2_agent_free);
  if (!agent || libssh2_agent_connect(agent.get()) != 0 || libssh2_agent_list_identities(agent.get()) != 0)
    return false;
  for (libssh2_agent_publickey* key = nullptr; libssh2_agent_get_identity(agent.get(), &key, key) == 0;) {
    if (libssh2_agent_userauth(agent.get(), login.user.c_str(), key) == 0) return true;
  }
  return false;
}

Status Session::SignIn(const Login& login) {
  const auto with_key = [&](const std::string& file) {
    return libssh2_userauth_publickey_fromfile(session_, login.user.c_str(), nullptr, file.c_str(),
                                               login.key_passphrase.c_str()) == 0;
  };
  if (!login.key_file.empty() && with_key(login.key_file)) return Status::OK();
  if (!login.password.empty() && libssh2_userauth_password(session_, login.user.c_str(), login.password.c_str()) == 0) {
    return Status::OK();
  }
  if (login.key_file.empty() && login.password.empty()) {
    if (SignInWithAgent(login)) return Status::OK();
    const char* home = std::getenv("HOME");
    for (const char* name : {"id_ed25519", "id_ecdsa", "id_rsa"}) {
      if (home != nullptr && with_key(fmt::format("{}/.ssh/{}", home, name))) return Status::OK();
    }
  }
  const int error = libssh2_session_last_errno(session_);
  if (error == LIBSSH2_ERROR_TIMEOUT || error == LIBSSH2_ERROR_SOCKET_RECV || error == LIBSSH2_ERROR_SOCKET_SEND) {
    return Error();
  }
  return Failure(
      "cannot sign in as {}: no key or password was accepted; set TOWLINE_SSH_KEY to a key's file, or "
      "TOWLINE_SSH_PASSWORD",
      login.user);
}

bool Session::missing() const {
  if (libssh2_session_last_errno(session_) != LIBSSH2_ERROR_SFTP_PROTOCOL) return false;
  const unsigned long code = libssh2_sftp_last_error(sftp_);
  return code == LIBSSH2_FX_NO_SUCH_FILE || code == LIBSSH2_FX_NO_SUCH_PATH;
}

Status Session::Error() {
  if (stop_.stop_requested()) return Stopped();
  char* message = nullptr;
  const int error = libssh2_session_last_error(session_, &message, nullptr, 0);
  if (error == LIBSSH2_ERROR_SFTP_PROTOCOL && sftp_ != nullptr) {
    return Failure("{}", ReasonOf(libssh2_sftp_last_error(sftp_)));
  }
  broken_ = true;
  ::shutdown(socket_.get(), SHUT_RDWR);
  if (error == LIBSSH2_ERROR_TIMEOUT) return MakeError(Fault::kTransient, "the server stopped answering");
  return MakeError(Fault::kTransient, fmt::format("the connection failed ({})", message));
}

}  // namespace towline::sftp
