// Another codec or character encoding for a file, without parsing it.
#pragma once

#include <arrow/io/interfaces.h>

#include "connectors/trees/job.h"
#include "formats/bytes/byte_stream.h"
#include "formats/bytes/compression.h"

namespace towline::tree {

class Conversion {
 public:
  // For the source's file of this name. Empty where its bytes stay as they are.
  static Result<std::optional<Conversion>> For(const Job& job, std::string_view name);

  // With the new codec's extension.
  const std::string& name() const { return name_; }

  // `stored` is the file's own bytes, and `url` names it. Closing what this returns closes `out`.
  Result<std::shared_ptr<arrow::io::OutputStream>> Write(std::unique_ptr<ByteStream> stored, const std::string& url,
                                                         std::shared_ptr<arrow::io::OutputStream> out) const;

 private:
  explicit Conversion(const Job& job) : job_(&job) {}

  Status Recode(std::unique_ptr<ByteStream> bytes, const std::string& url, arrow::io::OutputStream& out) const;

  const Job* job_;
  std::string name_;
  Compression from_;
  Compression to_;
  bool recodes_ = false;
};

Status Pour(ByteStream& from, arrow::io::OutputStream& to, const RunContext& context);

}  // namespace towline::tree
