// One call to a web service, up to its last answer.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "adf/activity.h"
#include "stores/http/client.h"

namespace towline::adf {

struct WebRequest {
  std::string method;
  std::string url;  // Bound already.
  http::Headers headers;
  std::string body;
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  bool follow_accepted = false;  // Polls the Location of a 202.
};

// Follows redirects. Another server is called only where the bindings allow it, and gets none of the headers.
Result<http::Response> Exchange(WebRequest request, const ActivityCall& call);

// The answer as an activity's output, and as its error where the status is not 2xx.
ActivityResult ResultOf(const http::Response& response, const ActivityCall& call);

// A JSON object as it is, and anything else as {"Response": text}. Conceals the tokens in it.
Json OutputOf(std::string_view body, const ActivityCall& call);

// "https://host:port". Empty where `url` is not an HTTP URL.
std::string OriginOf(std::string_view url);

}  // namespace towline::adf
