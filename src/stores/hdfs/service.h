#pragma once

#include <nlohmann/json.hpp>

#include "stores/http/client.h"

namespace towline::hdfs {

struct Call {
  std::string method = "GET";
  std::string key;
  std::string operation;
  http::Headers parameters;
  std::optional<std::string_view> body;  // Sent to the DataNode that the NameNode names.
  std::optional<std::span<char>> into;
  bool despite_stop = false;
};

// A NameNode's WebHDFS API. Any thread may call it.
class Service {
 public:
  static Result<Service> Open(const Location& location, RunContext& context);

  const std::string& key() const { return key_; }  // Of the location.
  std::string UrlOf(std::string_view key) const { return shown_ + std::string(key); }

  // The answer's JSON, which is an object and may be empty. Null where the path does not exist.
  Result<nlohmann::json> Send(const Call& call) const;

 private:
  Result<http::Response> Exchange(const Call& call) const;

  std::shared_ptr<http::Client> client_;
  std::string shown_;
  std::string endpoint_;
  std::string identity_;  // A query parameter, which may be a secret.
  std::string key_;
};

}  // namespace towline::hdfs
