// Writes Arrow IPC. The workers encode and compress record batches, and the Assembler only frames them.
#include <arrow/buffer_builder.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/byte_size.h>

#include "formats/bytes/compression.h"
#include "formats/ipc/ipc.h"
#include "types/cast.h"

namespace towline {
namespace ipc {
namespace {

using arrow::ipc::IpcPayload;
using arrow::ipc::IpcWriteOptions;
using arrow::ipc::internal::IpcPayloadWriter;

// Each record batch describes every column again, so short ones are joined until either of these is reached.
constexpr int64_t kEnoughRows = 2048;
constexpr int64_t kEnoughBytes = 4 << 20;

// One buffer, so that the file gets one write instead of several for each column.
Result<std::shared_ptr<arrow::Buffer>> JoinBody(const IpcPayload& payload) {
  arrow::BufferBuilder body;
  ARROW_RETURN_NOT_OK(body.Reserve(payload.body_length));
  for (const auto& buffer : payload.body_buffers) {
    if (!buffer || buffer->size() == 0) continue;
    ARROW_RETURN_NOT_OK(body.Append(buffer->data(), buffer->size()));
    ARROW_RETURN_NOT_OK(body.Append(arrow::bit_util::RoundUpToMultipleOf8(body.length()) - body.length(), 0));
  }
  return body.Finish(/*shrink_to_fit=*/false);
}

class IpcEncoder final : public Encoder {
 public:
  IpcEncoder(std::shared_ptr<arrow::Schema> schema, IpcWriteOptions options, EmitFragment emit)
      : schema_(std::move(schema)), options_(std::move(options)), emit_(std::move(emit)) {}

  Status Write(const Rows& rows) override {
    arrow::ArrayVector columns;
    for (int i = 0; i < rows->num_columns(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), At("column " + schema_->field(i)->name(),
                                                       CastExact(rows->column(i), schema_->field(i)->type())));
    }
    waiting_.push_back(arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(columns)));
    waiting_rows_ += rows->num_rows();
    if (waiting_rows_ >= kEnoughRows) return Flush();
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, arrow::util::ReferencedBufferSize(*waiting_.back()));
    waiting_bytes_ += bytes;
    return waiting_bytes_ >= kEnoughBytes ? Flush() : Status::OK();
  }

  Status Flush() override {
    if (waiting_.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Rows rows,
                          waiting_.size() == 1 ? waiting_.front() : arrow::ConcatenateRecordBatches(waiting_));
    waiting_.clear();
    waiting_rows_ = 0;
    waiting_bytes_ = 0;
    IpcPayload payload;
    ARROW_RETURN_NOT_OK(arrow::ipc::GetRecordBatchPayload(*rows, options_, &payload));
    ARROW_ASSIGN_OR_RAISE(auto body, JoinBody(payload));
    return emit_({.bytes = {payload.metadata, std::move(body)}, .rows = rows->num_rows()});
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  IpcWriteOptions options_;
  EmitFragment emit_;
  arrow::RecordBatchVector waiting_;
  int64_t waiting_rows_ = 0;
  int64_t waiting_bytes_ = 0;
};

class IpcAssembler final : public Assembler {
 public:
  IpcAssembler(std::shared_ptr<arrow::io::OutputStream> out, std::unique_ptr<IpcPayloadWriter> writer)
      : out_(std::move(out)), writer_(std::move(writer)) {}

  Status Append(const Fragment& fragment) override {
    return writer_->WritePayload({.type = arrow::ipc::MessageType::RECORD_BATCH,
                                  .metadata = fragment.bytes[0],
                                  .body_buffers = {fragment.bytes[1]},
                                  .body_length = fragment.bytes[1]->size()});
  }

  Status Finish() override { return writer_->Close(); }

 private:
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::unique_ptr<IpcPayloadWriter> writer_;
};

class IpcEncoding final : public Encoding {
 public:
  IpcEncoding(std::shared_ptr<arrow::Schema> schema, Compression compression, bool stream_form)
      : schema_(std::move(schema)), compression_(compression), stream_form_(stream_form) {}

  Result<std::unique_ptr<Encoder>> NewEncoder(EmitFragment emit) const override {
    IpcWriteOptions options = IpcWriteOptions::Defaults();
    options.use_threads = false;
    const int level = compression_.level.value_or(arrow::util::kUseDefaultCompressionLevel);
    ARROW_ASSIGN_OR_RAISE(options.codec, arrow::util::Codec::Create(compression_.codec, level));
    return std::make_unique<IpcEncoder>(schema_, std::move(options), std::move(emit));
  }

  Result<std::unique_ptr<Assembler>> NewAssembler(std::shared_ptr<arrow::io::OutputStream> out) const override {
    ARROW_ASSIGN_OR_RAISE(auto writer, stream_form_ ? arrow::ipc::internal::MakePayloadStreamWriter(out.get())
                                                    : arrow::ipc::internal::MakePayloadFileWriter(out.get(), schema_));
    IpcPayload head;
    ARROW_RETURN_NOT_OK(arrow::ipc::GetSchemaPayload(*schema_, IpcWriteOptions::Defaults(),
                                                     arrow::ipc::DictionaryFieldMapper(*schema_), &head));
    ARROW_RETURN_NOT_OK(writer->Start());
    ARROW_RETURN_NOT_OK(writer->WritePayload(head));
    return std::make_unique<IpcAssembler>(std::move(out), std::move(writer));
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  Compression compression_;
  bool stream_form_;
};

}  // namespace
}  // namespace ipc

Result<std::unique_ptr<Encoding>> MakeIpcEncoding(const WriteRequest& request, RunContext& /*context*/) {
  const std::string& codec = request.options.compression;
  ARROW_ASSIGN_OR_RAISE(const Compression compression, ParseCompression(codec.empty() ? "none" : codec));
  if (compression.codec != arrow::Compression::UNCOMPRESSED && compression.codec != arrow::Compression::ZSTD &&
      compression.codec != arrow::Compression::LZ4_FRAME) {
    return BadUsage("--compression: Arrow IPC takes zstd, lz4 or none");
  }
  arrow::FieldVector fields;
  for (const auto& field : request.schema->fields()) fields.push_back(field->WithType(PortableType(field->type())));
  return std::make_unique<ipc::IpcEncoding>(arrow::schema(std::move(fields)), compression, request.pipe);
}

}  // namespace towline
