// Cuts JSON into pieces of whole records: any JSON from its start, and JSON Lines also from any byte.
#include <algorithm>
#include <bit>
#include <mutex>
#include <ranges>
#include <set>

#include "formats/bytes/compression.h"
#include "formats/json/json.h"
#include "formats/json/marks.h"
#include "formats/json/parse.h"
#include "formats/json/select.h"
#include "formats/records/source.h"

namespace towline {
namespace json {
namespace {

using records::kByteOrderMark;
using records::kMostRecordBytes;
using records::kPieceBytes;
using records::Piece;
using records::PieceStream;
using records::Window;

class JsonPiece final : public Piece {
 public:
  // Asked only for a message, as it may take a pass over the file.
  using FirstLine = std::function<Result<int64_t>()>;

  // `malformed` is the Fault of text that does not parse.
  JsonPiece(std::shared_ptr<arrow::Buffer> text, Framing framing, FirstLine first_line, Fault malformed)
      : text_(std::move(text)), framing_(framing), first_line_(std::move(first_line)), malformed_(malformed) {}

  int64_t bytes() const override { return text_->size(); }

  Status Parse(records::Tree& tree) const override {
    size_t position = 0;
    const Status status = ParseRecords(std::string_view(*text_), framing_, tree, position);
    return status.ok() ? status : At(Place(position), MakeError(malformed_, status.message()));
  }

  std::string Place(uint32_t position) const override {
    const Result<int64_t> line = first_line_();
    return line.ok() ? records::LineAt(std::string_view(*text_), position, *line) : "an unknown line";
  }

 private:
  std::shared_ptr<arrow::Buffer> text_;
  Framing framing_;
  FirstLine first_line_;
  Fault malformed_;
};

// Follows the nesting from the start of a text, and cuts between records.
class NestingCutter final : public PieceStream {
 public:
  // `on_spanning` is called at the first record that is not a line's own.
  explicit NestingCutter(std::function<void()> on_spanning) : on_spanning_(std::move(on_spanning)) {}

  Status Open(const InputFile& file, const FileOptions& options, const records::Path& path) {
    ARROW_ASSIGN_OR_RAISE(auto text, records::FileText::Open(file, options, bytes_read_));
    if (!text->plain() || !path.empty()) NoteSpanning();
    std::unique_ptr<ByteStream> input = std::move(text);
    window_.emplace(path.empty() ? std::move(input) : SelectValues(std::move(input), path));
    ARROW_RETURN_NOT_OK(window_->ExtendTo(kPieceBytes));
    // In a file of lines, [1,2] is a record, but [{...}] is taken for an array under the wrong name.
    auto tokens = window_->text() | std::views::filter(std::not_fn(IsSpace)) | std::views::take(2);
    const std::string start = std::ranges::to<std::string>(tokens);
    opens_arrays_ = !options.records.empty() || start == "[{" || (options.format == "json" && !start.starts_with('{'));
    if (opens_arrays_) NoteSpanning();
    return Status::OK();
  }

  Result<std::unique_ptr<Piece>> Next() override {
    if (ended_) return nullptr;
    while (cut_.size < kPieceBytes) {
      if (scanned_ == window_->text().size()) {
        if (scanned_ > kMostRecordBytes) {
          return BadData(
              "line {}: the record is not closed within {} MiB; if it holds the rows in an array, name that "
              "with --records",
              first_line_ + cut_.lines, kMostRecordBytes >> 20);
        }
        ARROW_ASSIGN_OR_RAISE(const bool more, window_->Extend());
        ended_ = !more;
        if (ended_) break;
      }
      ScanStep();
    }
    if (ended_) cut_ = {.size = scanned_};
    const Framing framing{opens_arrays_, std::exchange(starts_in_array_, cut_.in_array), cut_.in_array};
    auto piece = std::make_unique<JsonPiece>(
        window_->Take(cut_.size), framing, [line = first_line_] { return line; }, Fault::kBadData);
    first_line_ += cut_.lines;
    lines_ -= cut_.lines;
    scanned_ -= cut_.size;
    cut_ = {};
    return piece;
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  struct Cut {
    size_t size = 0;
    int64_t lines = 0;
    bool in_array = false;
  };

  void NoteSpanning() {
    if (on_spanning_) std::exchange(on_spanning_, nullptr)();
  }

  void ScanStep() {
    const std::string_view step = window_->text().substr(scanned_, MarkScanner::kStepBytes);
    const Marks marks = scanner_.Step(step);
    // Commas matter only among items that have no brackets to cut after.
    const uint64_t commas = marks.brackets == 0 && depth_ == 1 && in_array_ ? marks.commas : 0;
    for (uint64_t bits = marks.brackets | marks.line_ends | commas; bits != 0; bits &= bits - 1) {
      const size_t at = scanned_ + std::countr_zero(bits);
      const char c = step[at - scanned_];
      if (c == ',') {
        cut_ = {at, lines_, true};
      } else if (c == '\n') {
        ++lines_;
        line_has_record_ = false;
        if (depth_ > 0) NoteSpanning();
        if (depth_ == 0) cut_ = {at + 1, lines_, false};
      } else if (Opens(c)) {
        if (depth_++ > 0) continue;
        in_array_ = opens_arrays_ && c == '[';
        if (std::exchange(line_has_record_, true)) NoteSpanning();
      } else {
        depth_ = std::max<int64_t>(depth_ - 1, 0);
        if (depth_ == 0 || (depth_ == 1 && in_array_)) cut_ = {at + 1, lines_, depth_ == 1};
      }
    }
    scanned_ += step.size();
  }

  std::function<void()> on_spanning_;
  int64_t bytes_read_ = 0;
  std::optional<Window> window_;
  bool opens_arrays_ = false;
  bool starts_in_array_ = false;
  bool ended_ = false;
  int64_t first_line_ = 1;

  // The state after `scanned_` bytes of the window, and the last place among them to cut at.
  size_t scanned_ = 0;
  MarkScanner scanner_;
  int64_t depth_ = 0;
  bool in_array_ = false;
  bool line_has_record_ = false;
  int64_t lines_ = 0;
  Cut cut_;
};

// Reads from a position on, and in small steps once it is past `end`.
class RangeBytes final : public ByteStream {
 public:
  RangeBytes(std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t position, int64_t end)
      : file_(std::move(file)), position_(position), end_(end) {}

  Result<size_t> Read(std::span<char> room) override {
    constexpr int64_t kOverreadBytes = 32 << 10;
    const int64_t wanted = std::min(std::ssize(room), std::abs(end_ - position_) + kOverreadBytes);
    ARROW_ASSIGN_OR_RAISE(const int64_t size, file_->ReadAt(position_, wanted, /*allow_short_read=*/true, room.data()));
    position_ += size;
    return size;
  }

 private:
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t position_;
  int64_t end_;
};

// The number of the line that holds a byte.
Result<int64_t> LineOfByte(const InputFile& file, int64_t offset) {
  constexpr int64_t kStepBytes = 4 << 20;
  ARROW_ASSIGN_OR_RAISE(const auto input, file.open());
  int64_t line = 1;
  for (int64_t at = 0; at < offset; at += kStepBytes) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes,
                          input->ReadAt(at, std::min(kStepBytes, offset - at), /*allow_short_read=*/false));
    line += std::ranges::count(std::string_view(*bytes), '\n');
  }
  return line;
}

// Takes each line for a record. One that spans lines then fails to parse wherever it is cut, which is no proof of bad
// data: Fault::kWidened has the file read from its start, to find out.
class LineCutter final : public PieceStream {
 public:
  LineCutter(const InputFile& file, std::shared_ptr<arrow::io::RandomAccessFile> input, int64_t begin, int64_t end)
      : file_(file),
        begin_(begin),
        end_(end),
        offset_(std::max<int64_t>(begin - 1, 0)),
        window_(std::make_unique<RangeBytes>(std::move(input), offset_, end)) {}

  // Passes what belongs to the range before.
  Status Start() {
    if (begin_ == 0) {
      ARROW_RETURN_NOT_OK(window_.ExtendTo(kByteOrderMark.size()));
      mark_bytes_ = window_.text().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
      return Status::OK();
    }
    for (bool more = true; more && offset_ < end_;) {
      ARROW_ASSIGN_OR_RAISE(more, window_.Extend());
      const size_t line_end = window_.text().find('\n');
      more &= line_end == std::string_view::npos;
      Drop(more ? window_.text().size() : line_end + 1);
    }
    return Status::OK();
  }

  Result<std::unique_ptr<Piece>> Next() override {
    if (offset_ >= end_) return nullptr;
    const size_t least = std::min<size_t>(kPieceBytes, end_ - offset_);
    size_t line_end = 0;
    for (bool more = true; (line_end = window_.text().find('\n', least - 1)) == std::string_view::npos && more;) {
      if (window_.text().size() > kMostRecordBytes) return MakeError(Fault::kWidened, "a line is too long to hold");
      ARROW_ASSIGN_OR_RAISE(more, window_.Extend());
    }
    const size_t size = line_end == std::string_view::npos ? window_.text().size() : line_end + 1;
    if (size == 0) return nullptr;
    const auto first_line = [&file = file_, offset = offset_] { return LineOfByte(file, offset); };
    offset_ += static_cast<int64_t>(size);
    const auto text = arrow::SliceBuffer(window_.Take(size), std::exchange(mark_bytes_, 0));
    return std::make_unique<JsonPiece>(text, Framing{}, first_line, Fault::kWidened);
  }

  int64_t bytes_read() const override { return end_ - begin_; }

 private:
  void Drop(size_t size) {
    window_.Drop(size);
    offset_ += static_cast<int64_t>(size);
  }

  const InputFile& file_;
  int64_t begin_;
  int64_t end_;
  int64_t offset_;  // Of the window.
  int64_t mark_bytes_ = 0;
  Window window_;
};

class JsonFormat final : public records::RecordFormat {
 public:
  JsonFormat(FileOptions options, records::Path path) : options_(std::move(options)), path_(std::move(path)) {}

  records::Dialect dialect() const override { return records::Dialect::kJson; }

  Result<std::unique_ptr<PieceStream>> Open(const InputFile& file) override {
    auto cutter = std::make_unique<NestingCutter>([this, &file] {
      const std::scoped_lock lock(mutex_);
      not_lines_.insert(&file);
    });
    ARROW_RETURN_NOT_OK(cutter->Open(file, options_, path_));
    return cutter;
  }

  Result<bool> HasRanges(const InputFile& file) override {
    ARROW_ASSIGN_OR_RAISE(const Compression compression, CompressionOfFile(file.path, options_.compression));
    if (compression.compresses() || !path_.empty()) return false;
    ARROW_ASSIGN_OR_RAISE(const auto stream, Open(file));
    ARROW_RETURN_NOT_OK(stream->Next());
    const std::scoped_lock lock(mutex_);
    return !not_lines_.contains(&file);
  }

  Result<std::unique_ptr<PieceStream>> OpenRange(const InputFile& file, int64_t begin, int64_t end) override {
    ARROW_ASSIGN_OR_RAISE(auto input, file.open());
    auto cutter = std::make_unique<LineCutter>(file, std::move(input), begin, end);
    ARROW_RETURN_NOT_OK(cutter->Start());
    return cutter;
  }

 private:
  FileOptions options_;
  records::Path path_;
  std::mutex mutex_;
  std::set<const InputFile*> not_lines_;
};

}  // namespace
}  // namespace json

Result<std::unique_ptr<Source>> OpenJsonSource(ReadRequest request, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(auto path, At("--records", ParsePath(request.options.records, records::Dialect::kJson)));
  if (!path.empty() && path.back().every()) path.pop_back();
  auto format = std::make_unique<json::JsonFormat>(request.options, std::move(path));
  return OpenRecordSource(std::move(request), std::move(format), context);
}

}  // namespace towline
