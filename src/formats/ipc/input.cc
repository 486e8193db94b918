#include "formats/ipc/input.h"

#include <arrow/ipc/reader.h>

#include <cstring>

namespace towline::ipc {

// Lets its first bytes be looked at and given back, and notes whether anyone has read past its end.
class WatchedStream final : public arrow::io::InputStream {
 public:
  explicit WatchedStream(std::shared_ptr<arrow::io::InputStream> in) : in_(std::move(in)) {}

  Result<std::string> Take(int64_t count) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(count));
    return bytes->ToString();
  }

  void GiveBack(std::string_view bytes) {
    given_back_.insert(0, bytes);
    position_ -= std::ssize(bytes);
  }

  bool overrun() const { return overrun_; }

  Result<int64_t> Read(int64_t count, void* out) override {
    const size_t again = given_back_.copy(static_cast<char*>(out), count);
    given_back_.erase(0, again);
    ARROW_ASSIGN_OR_RAISE(const int64_t fresh, in_->Read(count - again, static_cast<char*>(out) + again));
    const int64_t total = again + fresh;
    overrun_ |= total < count;
    position_ += total;
    return total;
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(count));
    ARROW_ASSIGN_OR_RAISE(const int64_t size, Read(count, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, size);
  }

  Result<int64_t> Tell() const override { return position_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::shared_ptr<arrow::io::InputStream> in_;
  std::string given_back_;
  int64_t position_ = 0;
  bool overrun_ = false;
};

namespace {

constexpr std::string_view kFileMagic = "ARROW1";
constexpr std::string_view kMessageMagic = "\xFF\xFF\xFF\xFF";
constexpr int64_t kWordBytes = 8;

// An error of ours, such as an interrupt, has a detail and passes through.
template <typename T>
Result<T> BlameData(Result<T> result) {
  if (result.ok() || result.status().detail()) return result;
  return BadData("the Arrow data is damaged or cut short ({})", result.status().message());
}

}  // namespace

Result<Input> Input::Open(const InputFile& file, const std::vector<int>& columns) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;

  Input input;
  std::shared_ptr<arrow::io::RandomAccessFile> opened;
  std::shared_ptr<arrow::io::InputStream> in = file.pipe;
  if (!in) {
    ARROW_ASSIGN_OR_RAISE(opened, file.open());
    ARROW_ASSIGN_OR_RAISE(const int64_t size, opened->GetSize());
    ARROW_ASSIGN_OR_RAISE(in, arrow::io::RandomAccessFile::GetStream(opened, 0, size));
  }
  input.bytes_ = std::make_shared<WatchedStream>(in);
  ARROW_ASSIGN_OR_RAISE(std::string word, input.bytes_->Take(kWordBytes));
  input.has_footer_ = word.starts_with(kFileMagic);
  if (input.has_footer_ && opened) {
    options.included_fields = columns;
    ARROW_ASSIGN_OR_RAISE(input.file_, BlameData(arrow::ipc::RecordBatchFileReader::Open(opened, options)));
    return input;
  }

  // The file form holds the stream form, after some padding.
  while (input.has_footer_ && (word.starts_with(kFileMagic) || word == std::string(kWordBytes, '\0'))) {
    ARROW_ASSIGN_OR_RAISE(word, input.bytes_->Take(kWordBytes));
  }
  if (word.starts_with("FEA1")) return BadData("this is Feather version 1; save it again as version 2");
  if (!word.starts_with(kMessageMagic)) {
    if (input.has_footer_) return BadData("this Arrow file cannot be read from a pipe; give its path instead");
    return BadData("this is not Arrow IPC: {}; name its format with --from-format",
                   word.empty() ? "it is empty" : "it starts with " + Excerpt(word));
  }
  input.bytes_->GiveBack(word);
  ARROW_ASSIGN_OR_RAISE(input.stream_, BlameData(arrow::ipc::RecordBatchStreamReader::Open(input.bytes_, options)));
  return input;
}

std::shared_ptr<arrow::Schema> Input::schema() const { return file_ ? file_->schema() : stream_->schema(); }
int Input::batch_count() const { return file_->num_record_batches(); }
Result<int64_t> Input::CountRows() { return BlameData(file_->CountRows()); }
Result<Rows> Input::ReadAt(int position) { return BlameData(file_->ReadRecordBatch(position)); }
int64_t Input::bytes_read() const { return bytes_->Tell().ValueOr(0); }

Result<Rows> Input::ReadNext() {
  ARROW_ASSIGN_OR_RAISE(Rows rows, BlameData(stream_->Next()));
  if (!rows) ARROW_RETURN_NOT_OK(CheckEnd());
  return rows;
}

Status Input::CheckEnd() {
  // The format lets a stream just stop, but then a writer that died would pass for one that finished.
  if (bytes_->overrun()) return BadData("the Arrow stream has no end mark, so its writer may not have finished");
  constexpr int64_t kStepBytes = 64 << 10;
  std::string tail;
  while (!bytes_->overrun()) {
    ARROW_ASSIGN_OR_RAISE(const std::string more, bytes_->Take(kStepBytes));
    if (!has_footer_ && !more.empty()) return BadData("more data follows the Arrow stream; give each stream a file");
    tail = tail.substr(tail.size() - std::min(tail.size(), kFileMagic.size())) + more;
  }
  return !has_footer_ || tail.ends_with(kFileMagic) ? Status::OK() : BadData("the Arrow file is cut short");
}

}  // namespace towline::ipc
