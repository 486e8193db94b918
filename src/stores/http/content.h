// What a request and its answer say about a file's content.
#pragma once

#include "stores/http/client.h"
#include "stores/store.h"

namespace towline::http {

struct ContentRange {
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t total = 0;
};

Headers::value_type RangeHeader(int64_t offset, int64_t bytes);

// Empty unless the answer is one range of a file whose size it gives.
std::optional<ContentRange> ContentRangeOf(const Response& response);

// The content headers and the time of the last change.
Attributes AttributesOf(const Response& response);

}  // namespace towline::http
