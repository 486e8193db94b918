#include "stores/http/content.h"

#include "stores/http/text.h"

namespace towline::http {

Headers::value_type RangeHeader(int64_t offset, int64_t bytes) {
  return {"range", fmt::format("bytes={}-{}", offset, offset + bytes - 1)};
}

std::optional<ContentRange> ContentRangeOf(const Response& response) {
  constexpr std::string_view kUnit = "bytes ";
  const std::string_view text = response.header("content-range");
  const size_t dash = text.find('-');
  const size_t slash = text.find('/', dash);
  if (response.status != 206 || !text.starts_with(kUnit) || slash == std::string_view::npos) return std::nullopt;
  const auto first = ParseInteger(text.substr(kUnit.size(), dash - kUnit.size()));
  const auto last = ParseInteger(text.substr(dash + 1, slash - dash - 1));
  const auto total = ParseInteger(text.substr(slash + 1));
  if (!first || !last || !total || *first > *last || *last >= *total) return std::nullopt;
  return ContentRange{.offset = *first, .bytes = *last - *first + 1, .total = *total};
}

Attributes AttributesOf(const Response& response) {
  Attributes attributes{.modified_ns = ParseHttpTime(response.header("last-modified"))};
  for (const char* name :
       {"content-type", "content-encoding", "content-language", "content-disposition", "cache-control"}) {
    if (const std::string_view value = response.header(name); !value.empty()) attributes.headers[name] = value;
  }
  return attributes;
}

}  // namespace towline::http
