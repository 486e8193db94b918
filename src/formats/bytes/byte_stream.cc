#include "formats/bytes/byte_stream.h"

#include <arrow/util/string.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "formats/bytes/filter.h"

namespace towline {
namespace {

using namespace std::string_view_literals;

struct ByteOrderMark {
  std::string_view bytes;
  std::string_view encoding;  // Empty for UTF-8.
};

constexpr std::array kByteOrderMarks = {
    ByteOrderMark{"\xEF\xBB\xBF", ""},           ByteOrderMark{"\xFF\xFE\0\0"sv, "UTF-32LE"},
    ByteOrderMark{"\0\0\xFE\xFF"sv, "UTF-32BE"}, ByteOrderMark{"\xFF\xFE", "UTF-16LE"},
    ByteOrderMark{"\xFE\xFF", "UTF-16BE"},
};

bool NamesUtf8(std::string_view encoding) {
  const std::string name = arrow::internal::AsciiToLower(encoding);
  return name == "utf-8" || name == "utf8" || name == "utf-8-sig";
}

class StoredBytes final : public ByteStream {
 public:
  StoredBytes(std::shared_ptr<arrow::io::InputStream> input, int64_t* bytes_read)
      : input_(std::move(input)), bytes_read_(bytes_read) {}

  Result<size_t> Read(std::span<char> room) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t filled, input_->Read(std::ssize(room), room.data()));
    if (bytes_read_ != nullptr) *bytes_read_ += filled;
    return static_cast<size_t>(filled);
  }

 private:
  std::shared_ptr<arrow::io::InputStream> input_;
  int64_t* bytes_read_;
};

class BorrowedBytes final : public ByteStream {
 public:
  explicit BorrowedBytes(ByteStream& bytes) : bytes_(bytes) {}
  Result<size_t> Read(std::span<char> room) override { return bytes_.Read(room); }

 private:
  ByteStream& bytes_;
};

class Transcoding final : public Filter {
 public:
  Transcoding(std::string front, std::unique_ptr<ByteStream> input, iconv_t converter, std::string encoding,
              std::string path)
      : Filter(std::move(front), std::move(input)),
        converter_(converter, iconv_close),
        encoding_(std::move(encoding)),
        path_(std::move(path)) {}

  Result<size_t> Read(std::span<char> room) override {
    while (true) {
      char* in = held().data();
      size_t in_left = held().size();
      char* out = room.data();
      size_t out_left = room.size();
      // At the end, a null input brings out a letter that was waiting for an accent.
      const bool ended = input_ended() && in_left == 0;
      const bool failed = iconv(converter_.get(), ended ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX;
      const bool invalid = failed && (errno == EILSEQ || input_ended());
      Use(held().size() - in_left);
      line_ += std::count(room.data(), out, '\n');
      if (out > room.data() || ended) return static_cast<size_t>(out - room.data());
      if (invalid)
        return BadData("{}, line {}: the text is not valid {}; give the file's --encoding", path_, line_, encoding_);
      ARROW_RETURN_NOT_OK(Refill());
    }
  }

 private:
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_;
  std::string encoding_;
  std::string path_;
  int64_t line_ = 1;
};

class FooterRemoval final : public Filter {
 public:
  FooterRemoval(std::string front, std::unique_ptr<ByteStream> input, int64_t lines)
      : Filter(std::move(front), std::move(input)), lines_(lines) {}

  Result<size_t> Read(std::span<char> room) override {
    while (safe_ == 0 && !input_ended()) {
      ARROW_RETURN_NOT_OK(Refill());
      safe_ = SizeWithoutLastLines(std::string_view(held()));
    }
    const size_t size = std::min(safe_, room.size());
    std::ranges::copy(held().first(size), room.begin());
    Use(size);
    safe_ -= size;
    return size;
  }

 private:
  size_t SizeWithoutLastLines(std::string_view text) const {
    for (int64_t line = 0; line < lines_ && !text.empty(); ++line) {
      if (text.ends_with('\n')) text.remove_suffix(1);
      if (text.ends_with('\r')) text.remove_suffix(1);
      text = text.substr(0, text.find_last_of("\r\n") + 1);
    }
    return text.size();
  }

  int64_t lines_;
  size_t safe_ = 0;  // This much of what is held cannot be part of the footer.
};

}  // namespace

std::unique_ptr<ByteStream> BytesOf(std::shared_ptr<arrow::io::InputStream> input, int64_t* bytes_read) {
  return std::make_unique<StoredBytes>(std::move(input), bytes_read);
}

Result<std::unique_ptr<ByteStream>> Transcoded(std::string front, std::unique_ptr<ByteStream> input,
                                               std::string encoding, std::string path) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return BadUsage("--encoding: {} is not known; give a name such as windows-1252, latin1 or utf-16le",
                    Excerpt(encoding));
  }
  return std::make_unique<Transcoding>(std::move(front), std::move(input), converter, std::move(encoding),
                                       std::move(path));
}

std::unique_ptr<ByteStream> Borrowed(ByteStream& bytes) { return std::make_unique<BorrowedBytes>(bytes); }

Result<TextStart> StartText(ByteStream& input, const std::string& encoding) {
  TextStart start{.encoding = NamesUtf8(encoding) ? "" : encoding};
  ARROW_RETURN_NOT_OK(ReadMore(input, 4, start.front));
  for (const ByteOrderMark& mark : kByteOrderMarks) {
    if (!start.front.starts_with(mark.bytes)) continue;
    return TextStart{start.front.substr(mark.bytes.size()), std::string(mark.encoding), std::ssize(mark.bytes)};
  }
  return start;
}

std::unique_ptr<ByteStream> WithoutLastLines(std::string front, std::unique_ptr<ByteStream> input, int64_t lines) {
  return std::make_unique<FooterRemoval>(std::move(front), std::move(input), lines);
}

Result<bool> ReadMore(ByteStream& input, size_t wanted, std::string& text) {
  const size_t goal = text.size() + wanted;
  Result<size_t> latest = 1;
  text.resize_and_overwrite(goal + ByteStream::kLeastRoom, [&, filled = text.size()](char* data, size_t room) mutable {
    while (filled < goal && latest.ok() && *latest > 0) {
      latest = input.Read({data + filled, room - filled});
      filled += latest.ok() ? *latest : 0;
    }
    return filled;
  });
  ARROW_RETURN_NOT_OK(latest);
  return text.size() >= goal;
}

}  // namespace towline
