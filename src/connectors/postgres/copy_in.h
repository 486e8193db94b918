#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/postgres/channel.h"

namespace towline::postgres {

// One COPY FROM STDIN. Unless it ends in Finish or in the server's error, the connection is not usable afterwards.
class CopyIn {
 public:
  // The COPY is the last statement of `sql`.
  static Result<std::unique_ptr<CopyIn>> Start(Connection& connection, const std::string& sql, bool binary);

  CopyIn(Connection& connection, bool binary) : connection_(connection), binary_(binary) {}

  // Fails as soon as the server is known to have refused an earlier row.
  Status Send(std::string_view rows);

  // How many rows the server stored.
  Result<int64_t> Finish();

 private:
  Status StartOnLibpq(const std::string& sql);
  Result<int64_t> FinishOnLibpq();
  Status TakeInput();
  Status AwaitServer(const bool& condition);
  Status WithReason(const Status& status);

  Connection& connection_;
  bool binary_;
  std::optional<Channel> channel_;
  std::string input_;
  Status failed_;
  int64_t stored_rows_ = 0;
  bool copying_ = false;
  bool ended_ = false;
};

}  // namespace towline::postgres
