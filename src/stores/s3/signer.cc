#include "stores/s3/signer.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "stores/http/text.h"

namespace towline::s3 {
namespace {

constexpr std::string_view kUnsignedBody = "UNSIGNED-PAYLOAD";

std::string Hmac(std::string_view key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

std::string Sha256(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  return text;
}

// Without white space at either end, and with one space for each run of it.
void AppendTrimmed(std::string& text, std::string_view value) {
  const size_t start = text.size();
  bool after_space = false;
  for (const char c : value) {
    const bool space = c == ' ' || c == '\t';
    if (!space && after_space && text.size() > start) text += ' ';
    if (!space) text += c;
    after_space = space;
  }
}

}  // namespace

void Signer::Sign(http::Request& request, std::string_view path, std::string_view query, const Secret& secret,
                  const std::string& region, int64_t now) {
  const std::string time = http::UtcText(now, "%Y%m%dT%H%M%SZ");
  http::Headers& headers = request.headers;
  headers.emplace_back(dialect_.Header("date"), time);
  headers.emplace_back(dialect_.Header("content-sha256"), kUnsignedBody);
  if (!secret.token.empty()) headers.emplace_back(dialect_.Header("security-token"), secret.token);
  std::ranges::sort(headers);

  std::string canonical = fmt::format("{}\n{}\n{}\n", request.method, path, query);
  std::string names;
  for (const auto& [name, value] : headers) {
    if (name == "accept-encoding") continue;  // Google's front end changes it on the way in.
    AppendTrimmed(canonical.append(name).append(":"), value);
    canonical += '\n';
    names.append(names.empty() ? "" : ";").append(name);
  }
  canonical.append("\n").append(names).append("\n").append(kUnsignedBody);

  const std::string scope = fmt::format("{:.8}/{}/{}", time, region, dialect_.scope_ending);
  const std::string signed_text =
      fmt::format("{}-HMAC-SHA256\n{}\n{}\n{}", dialect_.signature_name, time, scope, Hex(Sha256(canonical)));
  headers.emplace_back("authorization", fmt::format("{}-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                                    dialect_.signature_name, secret.key_id, scope, names,
                                                    Hex(Hmac(KeyFor(secret, region, scope), signed_text))));
}

std::string Signer::KeyFor(const Secret& secret, const std::string& region, const std::string& scope) {
  std::string made_from = scope + secret.key;
  const std::scoped_lock lock(mutex_);
  SigningKey& kept = key_of_region_[region];
  if (kept.made_from != made_from) {
    kept = {std::move(made_from), std::string(dialect_.signature_name) + secret.key};
    for (const auto part : std::views::split(scope, '/')) kept.key = Hmac(kept.key, std::string_view(part));
  }
  return kept.key;
}

}  // namespace towline::s3
