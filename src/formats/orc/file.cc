#include "formats/orc/file.h"

namespace towline::orc_format {
namespace {

class LibraryInput final : public orc::InputStream {
 public:
  explicit LibraryInput(std::shared_ptr<arrow::io::RandomAccessFile> file) : file_(std::move(file)) {}

  uint64_t getLength() const override { return OrThrow(file_->GetSize()); }
  uint64_t getNaturalReadSize() const override { return 256 << 10; }
  const std::string& getName() const override { return name_; }
  void read(void* out, uint64_t bytes, uint64_t position) override {
    OrThrow(file_->ReadAt(position, bytes, /*allow_short_read=*/false, out));
  }

 private:
  static int64_t OrThrow(const Result<int64_t>& result) {
    if (!result.ok()) throw ReadFailure{result.status()};
    return *result;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string name_ = "the file";
};

}  // namespace

std::unique_ptr<orc::Reader> OpenReader(std::shared_ptr<arrow::io::RandomAccessFile> file) {
  return orc::createReader(std::make_unique<LibraryInput>(std::move(file)), {});
}

}  // namespace towline::orc_format
