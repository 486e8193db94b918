#pragma once

#include <string>
#include <string_view>

namespace towline::s3 {

// Google's XML API is Amazon's under other names. It refuses a request that mixes the two.
struct Dialect {
  bool google = false;
  std::string_view scheme;
  std::string_view header_prefix;
  std::string_view signature_name;  // Begins the algorithm's name and the signing key.
  std::string_view scope_ending;

  std::string Header(std::string_view name) const { return std::string(header_prefix).append(name); }
};

inline constexpr Dialect kAmazon{false, "s3", "x-amz-", "AWS4", "s3/aws4_request"};
inline constexpr Dialect kGoogle{true, "gs", "x-goog-", "GOOG4", "storage/goog4_request"};

}  // namespace towline::s3
