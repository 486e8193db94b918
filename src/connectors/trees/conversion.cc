#include "connectors/trees/conversion.h"

#include <simdutf.h>

#include "connectors/files/target.h"
#include "formats/bytes/compress.h"
#include "formats/bytes/decompress.h"
#include "formats/bytes/recoder.h"
#include "formats/registry.h"

namespace towline::tree {

Status Pour(ByteStream& from, arrow::io::OutputStream& to, const RunContext& context) {
  thread_local std::vector<char> room(kBatchBytes);
  while (true) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const size_t got, from.Read(room));
    if (got == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(to.Write(room.data(), static_cast<int64_t>(got)));
  }
}

Result<std::optional<Conversion>> Conversion::For(const Job& job, std::string_view name) {
  const FileOptions& source = job.spec.source.file;
  const FileOptions& target = job.spec.target.file;
  const bool one_file = job.kind == TreeKind::kOneFile;
  const bool by_name = one_file && job.spec.tree.layout != Layout::kPreserve;
  if (!by_name && !job.converts()) return std::nullopt;

  Conversion conversion(job);
  const auto long_name = [](std::string_view path) {
    return path.ends_with(".tgz") ? fmt::format("{}.tar.gz", path.substr(0, path.size() - 4)) : std::string(path);
  };
  const std::string path = long_name(name);
  ARROW_ASSIGN_OR_RAISE(conversion.from_, CompressionOfFile(path, source.compression));
  conversion.to_ = conversion.from_;
  if (by_name) {
    ARROW_ASSIGN_OR_RAISE(conversion.to_, files::CompressionOfTarget(long_name(job.file_name), target.compression));
  } else if (!target.compression.empty() || !source.compression.empty()) {
    ARROW_ASSIGN_OR_RAISE(conversion.to_, CompressionOfFile("", target.compression));
  }
  conversion.recodes_ = !source.encoding.empty() || !target.encoding.empty();
  if (!conversion.recodes_ && conversion.from_ == conversion.to_) return std::nullopt;

  // An XML file names its own encoding, and other files are not text at all.
  const Format* format = FormatOfPath(path);
  if (conversion.recodes_ &&
      !(format == nullptr ? job.origin.file.has_value() : format->text && format->name != "xml")) {
    return Failure("{} is not CSV, TSV or JSON, so its encoding cannot be changed; leave it out with --exclude", name);
  }
  const std::string_view stem = conversion.from_.compresses() ? WithoutCodec(path) : std::string_view(path);
  if (!one_file && !conversion.to_.compresses() && (stem.empty() || stem.ends_with('/'))) {
    return Failure("{} would have no name without its extension; leave it out with --exclude", name);
  }
  conversion.name_ = one_file ? job.file_name : fmt::format("{}{}", stem, ExtensionOf(conversion.to_));
  return conversion;
}

Result<std::shared_ptr<arrow::io::OutputStream>> Conversion::Write(std::unique_ptr<ByteStream> stored,
                                                                   const std::string& url,
                                                                   std::shared_ptr<arrow::io::OutputStream> out) const {
  ARROW_ASSIGN_OR_RAISE(auto bytes, Decompressed(std::move(stored), from_, url));
  ARROW_ASSIGN_OR_RAISE(out, Compressing(std::move(out), to_, name_));
  ARROW_RETURN_NOT_OK(recodes_ ? Recode(std::move(bytes), url, *out) : Pour(*bytes, *out, job_->context));
  return out;
}

Status Conversion::Recode(std::unique_ptr<ByteStream> bytes, const std::string& url,
                          arrow::io::OutputStream& out) const {
  ARROW_ASSIGN_OR_RAISE(Recoder recoder, Recoder::Open(job_->spec.target.file.encoding));
  ARROW_ASSIGN_OR_RAISE(TextStart start, StartText(*bytes, job_->spec.source.file.encoding));
  std::string text = std::move(start.front);
  if (!start.encoding.empty()) {
    ARROW_ASSIGN_OR_RAISE(bytes, Transcoded(std::exchange(text, ""), std::move(bytes), start.encoding, url));
  }
  ARROW_RETURN_NOT_OK(out.Write(recoder.byte_order_mark()));
  for (bool more = true; more;) {
    ARROW_RETURN_NOT_OK(job_->context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(more, ReadMore(*bytes, kBatchBytes, text));
    const std::string_view whole(text.data(),
                                 more ? simdutf::trim_partial_utf8(text.data(), text.size()) : text.size());
    if (!simdutf::validate_utf8(whole.data(), whole.size())) {
      return BadData("{} is not UTF-8 text; give its --from-encoding, such as windows-1252", url);
    }
    std::string misfit;
    ARROW_ASSIGN_OR_RAISE(const auto converted,
                          At(url, recoder.Convert(std::make_shared<arrow::Buffer>(whole), misfit)));
    ARROW_RETURN_NOT_OK(out.Write(converted->data(), converted->size()));
    text.erase(0, whole.size());
  }
  return Status::OK();
}

}  // namespace towline::tree
