#include <arrow/util/byte_size.h>

#include <algorithm>
#include <atomic>

#include "connectors/files/inputs.h"
#include "connectors/files/table_output.h"
#include "formats/bytes/compress.h"

namespace towline::files {
namespace {

constexpr int64_t kPartFileBytes = 256 << 20;

// Under a size limit a Fragment holds about this share of it, before encoding, so that files come out nearly full.
constexpr int64_t kFragmentsPerLimit = 8;

// Room for what a footer says of one column of one Fragment, statistics included.
constexpr int64_t kFooterBytesPerChunk = 320;

class PartFolder final : public Sink {
 public:
  PartFolder(TableOutput output, RunContext& context) : output_(std::move(output)), context_(context) {}

  SinkTraits traits() const override {
    SinkTraits traits = output_.traits();
    traits.atomic_unit =
        IsLocal(output_.spec.location) ? "the whole folder" : "each file, once all are uploaded, and the manifest last";
    if (output_.spec.mode == Mode::kOverwrite) traits.atomic_unit = "each file, once all are written";
    return traits;
  }

  Status Begin(const std::shared_ptr<arrow::Schema>& schema) override {
    extension_ = fmt::format(".{}{}", output_.format->extensions.front(), ExtensionOf(output_.whole_file));
    if (!output_.spec.file_extension.empty()) extension_ = output_.spec.file_extension;
    return output_.Begin(schema, context_);
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    auto writer = std::make_unique<PartWriter>(*this);
    ARROW_RETURN_NOT_OK(writer->Open());
    return writer;
  }

  Result<Published> Commit(const std::vector<Receipt>& receipts) override {
    Published published;
    for (const Receipt& receipt : receipts) published.bytes += receipt.bytes;
    // With no rows, one file still tells the columns.
    if (parts_ == 0 && !output_.existing) {
      PartWriter empty(*this);
      ARROW_RETURN_NOT_OK(empty.StartPart());
      ARROW_ASSIGN_OR_RAISE(published.bytes, empty.ClosePart());
    }
    published.files = parts_;
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    ARROW_RETURN_NOT_OK(output_.destination->Publish());
    return published;
  }

 private:
  class PartWriter final : public Writer {
   public:
    explicit PartWriter(PartFolder& sink) : sink_(sink), output_(sink.output_), spec_(output_.spec) {}

    Status Open() {
      return output_.encoding->NewEncoder([this](const Fragment& fragment) { return Append(fragment); })
          .Value(&encoder_);
    }

    Status Write(const Batch& batch) override {
      ARROW_ASSIGN_OR_RAISE(const Rows rows, output_.reshape.Apply(std::get<Rows>(batch)));
      return spec_.max_file_rows || spec_.max_file_bytes ? WriteWithinLimits(rows) : encoder_->Write(rows);
    }

    Result<std::optional<Receipt>> EndPiece() override {
      const bool limited = spec_.max_file_rows || spec_.max_file_bytes;
      if (limited || !stream_ || stream_->Tell().ValueOr(0) < kPartFileBytes) return std::nullopt;
      return Finish();
    }

    Result<Receipt> Finish() override {
      ARROW_RETURN_NOT_OK(Flush());
      if (stream_) ARROW_RETURN_NOT_OK(ClosePart());
      return std::exchange(receipt_, {});
    }

    Status StartPart() {
      const int number = sink_.parts_++;
      const std::string name = spec_.file_prefix.empty()
                                   ? fmt::format("part-{:05}-{}{}", number, sink_.context_.run_id(), sink_.extension_)
                                   : fmt::format("{}_{:05}{}", spec_.file_prefix, number, sink_.extension_);
      receipt_.staged += (receipt_.staged.empty() ? "" : " ") + name;
      ARROW_ASSIGN_OR_RAISE(stream_, output_.destination->Create(name));
      ARROW_ASSIGN_OR_RAISE(stream_, Compressing(stream_, output_.whole_file, name));
      return output_.encoding->NewAssembler(stream_).Value(&assembler_);
    }

    // Returns its size.
    Result<int64_t> ClosePart() {
      ARROW_RETURN_NOT_OK(assembler_->Finish());
      ARROW_RETURN_NOT_OK(stream_->Close());
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, stream_->Tell());
      assembler_.reset();
      stream_.reset();
      part_rows_ = part_fragments_ = 0;
      receipt_.bytes += bytes;
      if (bytes > spec_.max_file_bytes.value_or(bytes)) {
        sink_.context_.Note(
            "a file is larger than --max-file-size, which leaves too little room for a row and the format's own bytes");
      }
      return bytes;
    }

   private:
    Status WriteWithinLimits(const Rows& rows) {
      int64_t row_bytes = 0;
      if (spec_.max_file_bytes) {
        ARROW_ASSIGN_OR_RAISE(row_bytes, arrow::util::ReferencedBufferSize(*rows));
        row_bytes = (row_bytes / rows->num_rows()) + 1;
      }
      const int64_t fragment_bytes = spec_.max_file_bytes.value_or(0) / kFragmentsPerLimit;
      for (int64_t done = 0; done < rows->num_rows();) {
        int64_t count = rows->num_rows() - done;
        if (spec_.max_file_rows) count = std::min(count, *spec_.max_file_rows - part_rows_ - held_rows_);
        if (spec_.max_file_bytes) count = std::clamp<int64_t>((fragment_bytes - held_bytes_) / row_bytes, 1, count);
        held_rows_ += count;
        held_bytes_ += count * row_bytes;
        ARROW_RETURN_NOT_OK(encoder_->Write(rows->Slice(done, count)));
        done += count;
        if (part_rows_ + held_rows_ == spec_.max_file_rows ||
            (spec_.max_file_bytes && held_bytes_ + row_bytes > fragment_bytes)) {
          ARROW_RETURN_NOT_OK(Flush());
        }
        if (part_rows_ == spec_.max_file_rows) ARROW_RETURN_NOT_OK(ClosePart());
      }
      return Status::OK();
    }

    Status Flush() {
      held_bytes_ = 0;
      return encoder_->Flush();
    }

    Status Append(const Fragment& fragment) {
      if (stream_ && spec_.max_file_bytes && SizeWith(fragment) > *spec_.max_file_bytes)
        ARROW_RETURN_NOT_OK(ClosePart());
      if (!stream_) ARROW_RETURN_NOT_OK(StartPart());
      ++part_fragments_;
      part_rows_ += fragment.rows;
      held_rows_ -= fragment.rows;
      receipt_.rows += fragment.rows;
      ARROW_RETURN_NOT_OK(assembler_->Append(fragment));
      // Only then is the compressed size known.
      return spec_.max_file_bytes && output_.whole_file.compresses() ? stream_->Flush() : Status::OK();
    }

    int64_t SizeWith(const Fragment& fragment) const {
      int64_t bytes = stream_->Tell().ValueOr(0) + kFooterBytesPerChunk;
      for (const auto& buffer : fragment.bytes) bytes += buffer->size();
      // The schema counts as two more Fragments.
      const int64_t chunks = output_.format->text ? 0 : (part_fragments_ + 3) * output_.reshape.schema()->num_fields();
      return bytes + (chunks * kFooterBytesPerChunk);
    }

    PartFolder& sink_;
    const TableOutput& output_;
    const TargetSpec& spec_;
    std::unique_ptr<Encoder> encoder_;
    std::shared_ptr<arrow::io::OutputStream> stream_;
    std::unique_ptr<Assembler> assembler_;
    int64_t part_rows_ = 0;
    int64_t part_fragments_ = 0;
    int64_t held_rows_ = 0;  // In the encoder. Kept only under a limit.
    int64_t held_bytes_ = 0;
    Receipt receipt_;
  };

  TableOutput output_;
  RunContext& context_;
  std::string extension_;
  std::atomic<int> parts_ = 0;
};

}  // namespace

std::unique_ptr<Sink> FolderSink(TableOutput output, RunContext& context) {
  return std::make_unique<PartFolder>(std::move(output), context);
}

}  // namespace towline::files
