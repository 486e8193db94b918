// The address at which a WebHook waits to be called back.
#pragma once

#include <stop_token>
#include <string>

#include "core/status.h"
#include "stores/local/descriptor.h"

namespace towline::adf {

class Callback {
 public:
  // On a free port of $TOWLINE_CALLBACK_HOST, else of 127.0.0.1.
  static Result<Callback> Listen();

  // Its path is random, and is the caller's only credential.
  const std::string& url() const { return url_; }

  // The body of the first POST to that path.
  Result<std::string> Await(const std::stop_token& stop) const;

 private:
  local::Descriptor socket_;
  std::string path_;
  std::string url_;
};

}  // namespace towline::adf
