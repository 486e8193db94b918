#include "stores/object_metadata.h"

#include <arrow/util/base64.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "stores/http/text.h"
#include "types/parse_time.h"

namespace towline {
namespace {

constexpr std::string_view kEscapedName = "towline_";

std::string EscapeName(std::string_view name) {
  std::string escaped(kEscapedName);
  for (const unsigned char c : name) {
    escaped += std::islower(c) != 0 || std::isdigit(c) != 0 ? std::string(1, c) : fmt::format("_{:02x}", c);
  }
  return escaped;
}

std::string UnescapeName(const std::string& stored) {
  if (!stored.starts_with(kEscapedName)) return stored;
  std::string name = http::Unescape(std::string_view(stored).substr(kEscapedName.size()), '_');
  return EscapeName(name) == stored ? name : stored;
}

bool IsPlainName(const std::string& name, MetadataStyle style) {
  if (name.empty() || UnescapeName(name) != name) return false;
  if (style.identifier_names && std::isdigit(static_cast<unsigned char>(name[0])) != 0) return false;
  return std::ranges::all_of(name, [&](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || (!style.identifier_names && (c == '-' || c == '.'));
  });
}

// Empty unless all of `text` is RFC 2047 words in UTF-8. Amazon S3 answers with either encoding, and cuts long values.
std::optional<std::string> DecodeWords(std::string_view text) {
  constexpr size_t kOpening = std::string_view("=?utf-8?b?").size();
  std::string decoded;
  while (true) {
    const std::string opening = arrow::internal::AsciiToLower(text.substr(0, kOpening));
    const size_t end = text.find("?=", kOpening);
    if (end == std::string_view::npos) return std::nullopt;
    std::string word(text.substr(kOpening, end - kOpening));
    if (opening == "=?utf-8?q?") {
      std::ranges::replace(word, '_', ' ');
      decoded += http::Unescape(word, '=');
    } else if (const auto bytes = arrow::util::base64_decode(word); opening == "=?utf-8?b?" && bytes.ok()) {
      decoded += *bytes;
    } else {
      return std::nullopt;
    }
    text.remove_prefix(end + 2);
    if (text.empty()) return decoded;
    if (text.starts_with(' ')) text.remove_prefix(1);
  }
}

std::string EncodeValue(const std::string& value) {
  const bool plain = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }) &&
                     !value.starts_with(' ') && !value.ends_with(' ') && !DecodeWords(value);
  return plain ? value : fmt::format("=?UTF-8?B?{}?=", arrow::util::base64_encode(value));
}

// ".5" for half a second, and nothing for none.
std::string FractionText(int64_t nanos) {
  std::string text = fmt::format(".{:09}", nanos);
  text.erase(text.find_last_not_of(".0") + 1);
  return text;
}

std::string MtimeText(int64_t ns, MetadataStyle style) {
  if (!style.iso_time) {
    return fmt::format("{}{}{}", ns < 0 ? "-" : "", std::abs(ns / kNanosPerSecond),
                       FractionText(std::abs(ns % kNanosPerSecond)));
  }
  const int64_t nanos = (ns % kNanosPerSecond + kNanosPerSecond) % kNanosPerSecond;
  const int64_t seconds = ns / kNanosPerSecond - (ns % kNanosPerSecond < 0 ? 1 : 0);
  return fmt::format("{}{}Z", http::UtcText(seconds, "%Y-%m-%dT%H:%M:%S"), FractionText(nanos));
}

std::optional<int64_t> ParseMtime(std::string_view text) {
  if (const std::optional<int64_t> ns = http::ParseIsoTime(text)) return ns;
  const size_t point = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  if (point == 0 || fraction.size() > 9) return std::nullopt;
  fraction.resize(9, '0');
  return http::ParseInteger(std::string(text.substr(0, point)) + fraction);
}

// In octal, with or without the file's type.
std::optional<uint32_t> ParseMode(std::string_view text) {
  uint32_t mode = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), mode, 8);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return mode & 07777U;
}

}  // namespace

ObjectMetadata ToObjectMetadata(const Attributes& attributes, MetadataStyle style) {
  ObjectMetadata stored;
  if (attributes.modified_ns) stored["mtime"] = MtimeText(*attributes.modified_ns, style);
  if (const auto& permissions = attributes.permissions) {
    if (permissions->mode) stored["mode"] = fmt::format("{:03o}", *permissions->mode);
    if (!permissions->owner.empty()) stored["uid"] = EncodeValue(permissions->owner);
    if (!permissions->group.empty()) stored["gid"] = EncodeValue(permissions->group);
    if (!permissions->acl.empty()) stored["acl"] = EncodeValue(permissions->acl);
  }
  for (const auto& [name, value] : attributes.metadata) {
    // Headers have no case. A name that is taken, by one of ours or by another spelling, is escaped to keep both.
    const std::string lower = arrow::internal::AsciiToLower(name);
    stored[IsPlainName(lower, style) && !stored.contains(lower) ? lower : EscapeName(name)] = EncodeValue(value);
  }
  return stored;
}

void ApplyObjectMetadata(const ObjectMetadata& stored, bool with_permissions, Attributes& attributes) {
  const auto permissions = [&]() -> Attributes::Permissions& {
    return attributes.permissions ? *attributes.permissions : attributes.permissions.emplace();
  };
  for (const auto& [stored_name, stored_value] : stored) {
    const std::string name = arrow::internal::AsciiToLower(stored_name);
    std::string value = DecodeWords(stored_value).value_or(stored_value);
    if (name == "mtime" && ParseMtime(value)) {
      attributes.modified_ns = ParseMtime(value);
    } else if (with_permissions && name == "mode" && ParseMode(value)) {
      permissions().mode = ParseMode(value);
    } else if (with_permissions && name == "uid") {
      permissions().owner = std::move(value);
    } else if (with_permissions && name == "gid") {
      permissions().group = std::move(value);
    } else if (with_permissions && name == "acl") {
      permissions().acl = std::move(value);
    } else {
      attributes.metadata[UnescapeName(name)] = std::move(value);
    }
  }
}

}  // namespace towline
