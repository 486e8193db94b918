#include "formats/compression.h"

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace towline {
namespace {

struct KnownCodec {
  std::string_view name;
  arrow::Compression::type codec;
  std::string_view extension;
};

constexpr std::array kCodecs = {
    KnownCodec{"none", arrow::Compression::UNCOMPRESSED, ""}, KnownCodec{"snappy", arrow::Compression::SNAPPY, ""},
    KnownCodec{"gzip", arrow::Compression::GZIP, ".gz"},      KnownCodec{"zstd", arrow::Compression::ZSTD, ".zst"},
    KnownCodec{"lz4", arrow::Compression::LZ4_FRAME, ".lz4"}, KnownCodec{"bzip2", arrow::Compression::BZ2, ".bz2"},
    KnownCodec{"brotli", arrow::Compression::BROTLI, ""},
};

}  // namespace

Result<Compression> ParseCompression(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string name = arrow::internal::AsciiToLower(text.substr(0, colon));
  const auto* known = std::ranges::find(kCodecs, name, &KnownCodec::name);
  if (known == kCodecs.end()) {
    return BadUsage("--compression: {} is not one of {}", Excerpt(name),
                    fmt::join(kCodecs | std::views::transform(&KnownCodec::name), ", "));
  }
  if (colon == std::string_view::npos) return Compression{known->codec};

  using arrow::util::Codec;
  if (!Codec::SupportsCompressionLevel(known->codec)) return BadUsage("--compression: {} has no levels", name);
  ARROW_ASSIGN_OR_RAISE(const int least, Codec::MinimumCompressionLevel(known->codec));
  ARROW_ASSIGN_OR_RAISE(const int most, Codec::MaximumCompressionLevel(known->codec));
  int level = 0;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), level);
  if (error != std::errc() || end != text.end() || level < least || level > most) {
    return BadUsage("--compression: the level of {} is a number from {} to {}", name, std::max(least, 1), most);
  }
  return Compression{known->codec, level};
}

std::string_view CodecOfPath(std::string_view path) {
  const std::string lower = arrow::internal::AsciiToLower(path);
  for (const KnownCodec& known : kCodecs) {
    if (!known.extension.empty() && lower.ends_with(known.extension)) return known.name;
  }
  return "";
}

std::string_view ExtensionOfCodec(arrow::Compression::type codec) {
  const auto* known = std::ranges::find(kCodecs, codec, &KnownCodec::codec);
  return known == kCodecs.end() ? "" : known->extension;
}

}  // namespace towline
