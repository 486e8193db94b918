#include "formats/bytes/compression.h"

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace towline {
namespace {

using Wrapper = Compression::Wrapper;

struct KnownCodec {
  std::string_view name;
  arrow::Compression::type codec;
  std::string_view extension;
  int optimal_level = 0;  // Beyond it, files shrink little for much more time.
  Wrapper wrapper = Wrapper::kGzip;
};

constexpr std::array kCodecs = {
    KnownCodec{"none", arrow::Compression::UNCOMPRESSED, ""},
    KnownCodec{"snappy", arrow::Compression::SNAPPY, ".snappy"},
    KnownCodec{"gzip", arrow::Compression::GZIP, ".gz", 6},
    KnownCodec{"deflate", arrow::Compression::GZIP, ".deflate", 6, Wrapper::kZlib},
    KnownCodec{"zip", arrow::Compression::GZIP, ".zip", 6, Wrapper::kZip},
    KnownCodec{"zstd", arrow::Compression::ZSTD, ".zst", 9},
    KnownCodec{"lz4", arrow::Compression::LZ4_FRAME, ".lz4", 9},
    KnownCodec{"bzip2", arrow::Compression::BZ2, ".bz2", 9},
    KnownCodec{"brotli", arrow::Compression::BROTLI, "", 6},
};

Result<std::optional<int>> ParseLevel(const KnownCodec& known, std::string_view text) {
  using arrow::util::Codec;
  const bool has_levels = Codec::SupportsCompressionLevel(known.codec);
  if (text == "fastest" || text == "optimal") {
    return has_levels ? std::optional(text == "fastest" ? 1 : known.optimal_level) : std::nullopt;
  }
  if (!has_levels) return BadUsage("--compression: {} has no levels", known.name);
  ARROW_ASSIGN_OR_RAISE(const int least, Codec::MinimumCompressionLevel(known.codec));
  ARROW_ASSIGN_OR_RAISE(const int most, Codec::MaximumCompressionLevel(known.codec));
  int level = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), level);
  if (error == std::errc() && end == text.end() && level >= least && level <= most) return level;
  return BadUsage("--compression: the level of {} is fastest, optimal or a number from {} to {}", known.name,
                  std::max(least, 1), most);
}

Result<Compression> ParseAnyCompression(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string name = arrow::internal::AsciiToLower(text.substr(0, colon));
  const auto* known = std::ranges::find(kCodecs, name, &KnownCodec::name);
  if (known == kCodecs.end()) {
    return BadUsage("--compression: {} is not one of {}", Excerpt(name),
                    fmt::join(kCodecs | std::views::transform(&KnownCodec::name), ", "));
  }
  Compression compression{known->codec, known->wrapper};
  if (colon != std::string_view::npos) {
    ARROW_ASSIGN_OR_RAISE(compression.level, ParseLevel(*known, text.substr(colon + 1)));
  }
  return compression;
}

const KnownCodec* KnownByPath(std::string_view path) {
  const std::string lower = arrow::internal::AsciiToLower(path);
  const auto* known = std::ranges::find_if(
      kCodecs, [&](const KnownCodec& codec) { return !codec.extension.empty() && lower.ends_with(codec.extension); });
  return known == kCodecs.end() ? nullptr : known;
}

}  // namespace

Result<Compression> ParseCompression(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const Compression compression, ParseAnyCompression(text));
  if (compression.wrapper != Wrapper::kZip) return compression;
  return BadUsage("--compression: zip is for text files; this format takes a codec such as zstd or snappy");
}

Result<Compression> CompressionOfFile(std::string_view path, std::string_view option) {
  const std::string_view name = option.empty() ? CodecOfPath(path) : option;
  ARROW_ASSIGN_OR_RAISE(const Compression compression, ParseAnyCompression(name.empty() ? "none" : name));
  if (!compression.compresses() || !ExtensionOf(compression).empty()) return compression;
  return BadUsage("--compression: a whole file takes gzip, zstd, lz4, bzip2, deflate, snappy, zip or none");
}

std::string_view CodecOfPath(std::string_view path) {
  const KnownCodec* known = KnownByPath(path);
  return known != nullptr ? known->name : "";
}

std::string_view WithoutCodec(std::string_view path) {
  const KnownCodec* known = KnownByPath(path);
  return path.substr(0, path.size() - (known != nullptr ? known->extension.size() : 0));
}

std::string_view ExtensionOf(const Compression& compression) {
  return std::ranges::find_if(kCodecs,
                              [&](const KnownCodec& known) {
                                return known.codec == compression.codec && known.wrapper == compression.wrapper;
                              })
      ->extension;
}

}  // namespace towline
