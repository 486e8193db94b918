#include "formats/csv/read/byte_streams.h"

#include <iconv.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cerrno>

namespace towline::csv_read {
namespace {

constexpr size_t kRefillBytes = 128 << 10;

class StoredBytes final : public ByteStream {
 public:
  StoredBytes(std::shared_ptr<arrow::io::InputStream> input, int64_t& bytes_read)
      : input_(std::move(input)), bytes_read_(bytes_read) {}

  Result<size_t> Read(std::span<char> room) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t filled, input_->Read(std::ssize(room), room.data()));
    bytes_read_ += filled;
    return static_cast<size_t>(filled);
  }

 private:
  std::shared_ptr<arrow::io::InputStream> input_;
  int64_t& bytes_read_;
};

// A step that holds input which it has not used yet.
class Filter : public ByteStream {
 protected:
  Filter(std::string front, std::unique_ptr<ByteStream> input) : held_(std::move(front)), input_(std::move(input)) {}

  std::span<char> held() { return std::span(held_).subspan(used_); }
  void Use(size_t bytes) { used_ += bytes; }
  bool input_ended() const { return input_ended_; }

  Status Refill() {
    if (input_ended_) return Status::OK();
    held_.erase(0, std::exchange(used_, 0));
    ARROW_ASSIGN_OR_RAISE(const bool more, ReadMore(*input_, std::max(kRefillBytes, held_.size()), held_));
    input_ended_ = !more;
    return Status::OK();
  }

 private:
  std::string held_;
  size_t used_ = 0;
  std::unique_ptr<ByteStream> input_;
  bool input_ended_ = false;
};

// Inflating is the serial part of reading a gzip file, and ISA-L does it much faster than zlib.
class IsalGzip final : public arrow::util::Decompressor {
 public:
  IsalGzip() { Start(); }

  Result<DecompressResult> Decompress(int64_t input_size, const uint8_t* input, int64_t room, uint8_t* out) override {
    state_.next_in = const_cast<uint8_t*>(input);
    state_.avail_in = input_size;
    state_.next_out = out;
    state_.avail_out = room;
    if (isal_inflate(&state_) != ISAL_DECOMP_OK) return Status::Invalid("bad gzip data");
    return DecompressResult{input_size - state_.avail_in, room - state_.avail_out, false};
  }

  bool IsFinished() override { return state_.block_state == ISAL_BLOCK_FINISH; }

  Status Reset() override {
    Start();
    return Status::OK();
  }

 private:
  void Start() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  inflate_state state_;
};

class Decompression final : public Filter {
 public:
  Decompression(std::unique_ptr<ByteStream> input, std::shared_ptr<arrow::util::Decompressor> decompressor,
                std::string codec_name, std::string path)
      : Filter("", std::move(input)),
        decompressor_(std::move(decompressor)),
        codec_name_(std::move(codec_name)),
        path_(std::move(path)) {}

  Result<size_t> Read(std::span<char> room) override {
    while (true) {
      // ISA-L needs a member's header in one piece.
      if (held().size() < (between_members_ ? kRefillBytes / 2 : 1)) ARROW_RETURN_NOT_OK(Refill());
      if (between_members_) {
        if (held().empty()) return 0;
        ARROW_RETURN_NOT_OK(decompressor_->Reset());
      }
      const auto step = decompressor_->Decompress(std::ssize(held()), reinterpret_cast<const uint8_t*>(held().data()),
                                                  std::ssize(room), reinterpret_cast<uint8_t*>(room.data()));
      if (!step.ok()) {
        return BadData("{} is damaged, or is not {} data; give its --compression", path_, codec_name_);
      }
      Use(step->bytes_read);
      between_members_ = decompressor_->IsFinished();
      if (step->bytes_written > 0) return static_cast<size_t>(step->bytes_written);
      if (step->bytes_read == 0 && !between_members_) {
        return BadData("{} is truncated: its {} data ends too early", path_, codec_name_);
      }
    }
  }

 private:
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  std::string codec_name_;
  std::string path_;
  bool between_members_ = false;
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

std::unique_ptr<ByteStream> BytesOf(std::shared_ptr<arrow::io::InputStream> input, int64_t& bytes_read) {
  return std::make_unique<StoredBytes>(std::move(input), bytes_read);
}

Result<std::unique_ptr<ByteStream>> Decompressed(std::unique_ptr<ByteStream> input, arrow::Compression::type codec,
                                                 std::string path) {
  std::string name = arrow::util::Codec::GetCodecAsString(codec);
  std::shared_ptr<arrow::util::Decompressor> decompressor;
  if (codec == arrow::Compression::GZIP) {
    decompressor = std::make_shared<IsalGzip>();
  } else if (codec == arrow::Compression::SNAPPY) {
    return BadUsage("--compression: a text file cannot be compressed with snappy");
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto library, arrow::util::Codec::Create(codec));
    ARROW_ASSIGN_OR_RAISE(decompressor, library->MakeDecompressor());
  }
  return std::make_unique<Decompression>(std::move(input), std::move(decompressor), std::move(name), std::move(path));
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

}  // namespace towline::csv_read
