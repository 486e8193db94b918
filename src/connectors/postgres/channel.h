#pragma once

#include <openssl/types.h>

#include <cstddef>
#include <span>
#include <string_view>

#include "connectors/postgres/connection.h"

namespace towline::postgres {

// A message is its type, a 32-bit length that counts itself, and its body.
inline constexpr size_t kMessageHeaderBytes = 5;

// An idle connection's socket or TLS session, borrowed from libpq for one exchange. libpq reads 16 kB at a time and
// allocates each row, which costs ten times as much. The borrower speaks the protocol up to ReadyForQuery, so libpq
// misses nothing.
class Channel {
 public:
  // libpq does not lend its GSSAPI encryption.
  static bool IsPossible(const Connection& connection) { return PQgssEncInUse(connection.handle()) == 0; }

  explicit Channel(Connection& connection);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // What has arrived, which may be nothing.
  Result<size_t> TryReceive(std::span<char> room);

  // At least a byte. In a long stream it waits for many.
  Result<size_t> Receive(std::span<char> room, std::string_view awaited);

  // `take_input` must empty the socket: it is called while the server takes no more, and may be waiting to be heard.
  Status SendMessage(char type, std::string_view body, const std::function<Status()>& take_input = {});
  Status SendQuery(const std::string& sql);
  Status SendMessages(std::string_view messages, const std::function<Status()>& take_input);

 private:
  Status BeginExchange();
  Status SendAll(std::string_view bytes, bool more_follows, const std::function<Status()>& take_input);
  Status CheckTlsFailure(int outcome) const;
  Status CheckSocketFailure() const;
  void SetLowWater(int bytes);

  Connection& connection_;
  int socket_;
  SSL* tls_;
  int low_water_ = 1;
  size_t received_ = 0;
  bool emptied_ = true;
};

}  // namespace towline::postgres
