#include <fmt/ranges.h>

#include <atomic>
#include <filesystem>

#include "connectors/files/files.h"
#include "connectors/files/ordered_file.h"
#include "connectors/files/target.h"
#include "formats/compression.h"
#include "formats/registry.h"
#include "stores/local/listing.h"
#include "stores/local/output.h"
#include "stores/local/staging.h"
#include "types/match.h"
#include "types/reshape.h"

namespace towline {
namespace {

using local::Output;
using local::Staging;

constexpr int64_t kPartFileBytes = 256 << 20;

// What single files and folders share: the mode, and rows brought into the shape of those that are there.
class FileSink : public Sink {
 public:
  FileSink(TargetSpec spec, const Format& format, std::optional<files::Existing> existing, RunContext& context)
      : spec_(std::move(spec)),
        path_(spec_.location.path()),
        format_(format),
        existing_(std::move(existing)),
        context_(context) {}

  SinkTraits traits() const override {
    return {.existing = existing_ && !format_.text ? existing_->schema : nullptr,
            .text_target = format_.text && !spec_.file.decimal && spec_.file.date_format.empty()};
  }

  Status Encode(Encoder& encoder, const Batch& batch) const {
    ARROW_ASSIGN_OR_RAISE(const Rows rows, reshape_.Apply(std::get<Rows>(batch)));
    return encoder.Write(rows);
  }

 protected:
  Status MakeEncoding(const std::shared_ptr<arrow::Schema>& schema, FileOptions options, bool pipe) {
    reshape_ = Reshape(schema);
    if (existing_) ARROW_RETURN_NOT_OK(MatchExisting(*schema));
    options.format = format_.name;
    return format_.make_encoding({reshape_.schema(), std::move(options), pipe}, context_).Value(&encoding_);
  }

  Status Publish(Staging& staging, bool replacing) const {
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    return replacing ? staging.PublishReplacing() : staging.PublishAdding();
  }

  TargetSpec spec_;
  std::string path_;
  const Format& format_;
  std::optional<files::Existing> existing_;
  RunContext& context_;
  std::unique_ptr<Encoding> encoding_;

 private:
  Status MatchExisting(const arrow::Schema& schema) {
    const arrow::Schema& kept = *existing_->schema;
    if (kept.num_fields() != schema.num_fields()) {
      return Failure("cannot append the columns ({}) to {}, which has ({}){}", fmt::join(schema.field_names(), ", "),
                     path_, fmt::join(kept.field_names(), ", "),
                     kept.num_fields() == 1 && format_.text ? "; give its --delimiter" : "; use --select and --map");
    }
    if (format_.text && !spec_.file.header) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const auto positions,
        At("cannot append to " + path_, MatchColumns(schema.field_names(), kept.field_names(), "the source")));
    reshape_.Select(positions);
    for (int i = 0; i < kept.num_fields(); ++i) {
      reshape_.Rename(i, kept.field(i)->name());
      if (!format_.text) reshape_.Cast(i, kept.field(i)->type());
    }
    return Status::OK();
  }

  Reshape reshape_;
};

class SingleFileSink final : public FileSink {
 public:
  using FileSink::FileSink;

  SinkTraits traits() const override {
    SinkTraits traits = FileSink::traits();
    traits.ordered = true;
    traits.revocable = !local::IsPipe(path_);
    traits.atomic_unit =
        traits.revocable ? "the whole file" : "nothing: only the exit status tells if a pipe got it all";
    return traits;
  }

  Status Begin(const std::shared_ptr<arrow::Schema>& schema) override {
    const bool pipe = local::IsPipe(path_);
    FileOptions options = spec_.file;
    if (existing_) {
      options.header = false;
      options.crlf = existing_->crlf;
    }
    ARROW_RETURN_NOT_OK(MakeEncoding(schema, options, pipe));
    std::string scratch_folder;
    if (pipe) {
      ARROW_ASSIGN_OR_RAISE(output_, Output::OpenPipe(path_, context_.stop_token()));
      std::error_code ignored;
      scratch_folder = std::filesystem::temp_directory_path(ignored).string();
    } else {
      ARROW_ASSIGN_OR_RAISE(staging_, Staging::Begin(path_, Staging::Kind::kFile, context_));
      ARROW_ASSIGN_OR_RAISE(output_, Output::CreateFile(staging_->content(), path_, context_.stop_token()));
      scratch_folder = staging_->scratch_folder().string();
    }
    if (existing_) {
      ARROW_RETURN_NOT_OK(output_->WriteFile(path_));
      ARROW_ASSIGN_OR_RAISE(kept_bytes_, output_->Tell());
      if (existing_->ends_in_mid_line) ARROW_RETURN_NOT_OK(output_->Write(options.crlf ? "\r\n" : "\n"));
    }
    ARROW_ASSIGN_OR_RAISE(assembler_, encoding_->NewAssembler(output_));
    ordered_.emplace(*assembler_, scratch_folder, context_.stop_token());
    return Status::OK();
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    auto writer = std::make_unique<PieceWriter>(*this);
    ARROW_RETURN_NOT_OK(writer->Open());
    return writer;
  }

  Result<Published> Commit(const std::vector<Receipt>& /*receipts*/) override {
    ARROW_RETURN_NOT_OK(assembler_->Finish());
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, output_->Tell());
    ARROW_RETURN_NOT_OK(output_->Close());
    if (staging_) ARROW_RETURN_NOT_OK(Publish(*staging_, existing_ || spec_.mode == Mode::kReplace));
    return Published{.files = 1, .bytes = bytes - kept_bytes_};
  }

 private:
  class PieceWriter final : public Writer {
   public:
    explicit PieceWriter(SingleFileSink& sink) : sink_(sink) {}

    Status Open() {
      const auto emit = [this](Fragment fragment) {
        receipt_.rows += fragment.rows;
        return sink_.ordered_->Add(piece_, std::move(fragment));
      };
      return sink_.encoding_->NewEncoder(emit).Value(&encoder_);
    }

    Status BeginPiece(int64_t piece) override { return sink_.ordered_->BeginPiece(piece_ = piece); }
    Status Write(const Batch& batch) override { return sink_.Encode(*encoder_, batch); }

    Result<std::optional<Receipt>> EndPiece() override {
      ARROW_RETURN_NOT_OK(encoder_->Flush());
      ARROW_RETURN_NOT_OK(sink_.ordered_->EndPiece(piece_));
      return std::nullopt;
    }

    Result<Receipt> Finish() override { return receipt_; }

   private:
    SingleFileSink& sink_;
    std::unique_ptr<Encoder> encoder_;
    int64_t piece_ = 0;
    Receipt receipt_;
  };

  std::unique_ptr<Staging> staging_;
  std::shared_ptr<Output> output_;
  std::unique_ptr<Assembler> assembler_;
  std::optional<files::OrderedFile> ordered_;
  int64_t kept_bytes_ = 0;
};

class FolderSink final : public FileSink {
 public:
  using FileSink::FileSink;

  SinkTraits traits() const override {
    SinkTraits traits = FileSink::traits();
    traits.atomic_unit = "the whole folder";
    return traits;
  }

  Status Begin(const std::shared_ptr<arrow::Schema>& schema) override {
    ARROW_RETURN_NOT_OK(MakeEncoding(schema, spec_.file, /*pipe=*/false));
    extension_ = fmt::format(".{}", format_.extensions.front());
    if (format_.text && !spec_.file.compression.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Compression compression, ParseCompression(spec_.file.compression));
      extension_ += ExtensionOfCodec(compression.codec);
    }
    return Staging::Begin(path_, Staging::Kind::kFolder, context_).Value(&staging_);
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    auto writer = std::make_unique<PartWriter>(*this);
    ARROW_RETURN_NOT_OK(writer->Open());
    return writer;
  }

  Result<Published> Commit(const std::vector<Receipt>& receipts) override {
    Published published;
    for (const Receipt& receipt : receipts) {
      published.files += receipt.staged.empty() ? 0 : 1;
      published.bytes += receipt.bytes;
    }
    // With no rows, one file still tells the columns.
    if (published.files == 0 && !existing_) {
      PartWriter empty(*this);
      ARROW_RETURN_NOT_OK(empty.StartPart());
      ARROW_ASSIGN_OR_RAISE(const Receipt receipt, empty.SealPart());
      published = {.files = 1, .bytes = receipt.bytes};
    }
    ARROW_RETURN_NOT_OK(Publish(*staging_, spec_.mode == Mode::kReplace));
    return published;
  }

 private:
  class PartWriter final : public Writer {
   public:
    explicit PartWriter(FolderSink& sink) : sink_(sink) {}

    Status Open() {
      const auto emit = [this](const Fragment& fragment) {
        if (!output_) ARROW_RETURN_NOT_OK(StartPart());
        receipt_.rows += fragment.rows;
        return assembler_->Append(fragment);
      };
      return sink_.encoding_->NewEncoder(emit).Value(&encoder_);
    }

    Status Write(const Batch& batch) override { return sink_.Encode(*encoder_, batch); }

    Result<std::optional<Receipt>> EndPiece() override {
      if (!output_ || output_->Tell().ValueOr(0) < kPartFileBytes) return std::nullopt;
      return Finish();
    }

    Result<Receipt> Finish() override {
      ARROW_RETURN_NOT_OK(encoder_->Flush());
      return output_ ? SealPart() : Receipt{};
    }

    Status StartPart() {
      receipt_.staged = fmt::format("part-{:05}-{}{}", sink_.parts_++, sink_.context_.run_id(), sink_.extension_);
      ARROW_ASSIGN_OR_RAISE(output_, Output::CreateFile(sink_.staging_->content() / receipt_.staged,
                                                        sink_.path_ + receipt_.staged, sink_.context_.stop_token()));
      return sink_.encoding_->NewAssembler(output_).Value(&assembler_);
    }

    Result<Receipt> SealPart() {
      ARROW_RETURN_NOT_OK(assembler_->Finish());
      ARROW_ASSIGN_OR_RAISE(receipt_.bytes, output_->Tell());
      ARROW_RETURN_NOT_OK(output_->Close());
      assembler_.reset();
      output_.reset();
      return std::exchange(receipt_, {});
    }

   private:
    FolderSink& sink_;
    std::unique_ptr<Encoder> encoder_;
    std::shared_ptr<Output> output_;
    std::unique_ptr<Assembler> assembler_;
    Receipt receipt_;
  };

  std::unique_ptr<Staging> staging_;
  std::string extension_;
  std::atomic<int> parts_ = 0;
};

}  // namespace

Result<std::unique_ptr<Sink>> OpenFileSink(const TargetSpec& given, const std::string& /*source_name*/,
                                           RunContext& context) {
  TargetSpec spec = given;
  const std::string path(spec.location.path());
  const bool folder = IsFolderTarget(spec.location);
  ARROW_ASSIGN_OR_RAISE(const Format* format, FormatOfTarget(spec));
  ARROW_RETURN_NOT_OK(CheckOptionsApply(*format, spec.file));
  spec.file.format = format->name;
  if (const std::string_view codec = CodecOfPath(path); !codec.empty()) {
    if (!format->text)
      return BadUsage("{} compresses its own pages; leave the codec out of the name {}", format->name, path);
    if (spec.file.compression.empty()) spec.file.compression = codec;
    if (!spec.file.compression.starts_with(codec))
      return BadUsage("--compression does not agree with the name {}", path);
  }

  std::optional<files::Existing> existing;
  if (!local::IsPipe(path)) {
    ARROW_ASSIGN_OR_RAISE(const bool holds_data, files::CheckTarget(spec));
    if (holds_data && spec.mode == Mode::kAppend) {
      if (!folder && !format->text) {
        return Failure("cannot append to the single {} file {}; a folder (a target that ends in /) takes new files",
                       format->name, path);
      }
      ARROW_ASSIGN_OR_RAISE(existing, files::InspectExisting(path, *format, spec.file));
    }
  }
  if (folder) return std::make_unique<FolderSink>(std::move(spec), *format, std::move(existing), context);
  return std::make_unique<SingleFileSink>(std::move(spec), *format, std::move(existing), context);
}

}  // namespace towline
