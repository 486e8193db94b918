// A format turns bytes into batches and back. It knows no store: files come to it as Arrow streams.
#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <any>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/source.h"
#include "core/spec.h"

namespace towline {

struct InputFile {
  std::string path;  // For messages, and for its extension.
  int64_t bytes = -1;

  // Any thread may call it, and ReadAt on the result. Hold files open only while reading them: there may be thousands.
  // It fails where the file has changed since it was listed. Unset for a pipe.
  std::function<Result<std::shared_ptr<arrow::io::RandomAccessFile>>()> open;

  // Set for a pipe alone, which can be read once. Read gives fewer bytes than asked for only at the end.
  std::shared_ptr<arrow::io::InputStream> pipe;

  Result<std::shared_ptr<arrow::io::InputStream>> OpenFromStart() const {
    if (pipe) return pipe;
    return open();
  }
};

struct ReadRequest {
  std::string name;              // For Source::name.
  std::vector<InputFile> files;  // At least one. Their columns are matched by name; files that differ are refused.
  FileOptions options;           // `format` is set.
  std::vector<std::string> select;
  SourceHints hints;

  // Each split is to lie within one file, with that file's position in `files` as its `part`.
  bool split_by_file = false;
};

// Encoded rows that can stand anywhere in a file's body: a row group, a run of lines.
struct Fragment {
  arrow::BufferVector bytes;  // May wait on disk and come back as other buffers of the same sizes.
  int64_t rows = 0;
  std::any details;  // Small: what the Assembler needs to know of it.
};

using EmitFragment = std::function<Status(Fragment)>;

// Does the costly part of writing, on one worker. It emits a Fragment whenever it has gathered enough.
class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual Status Write(const Rows& rows) = 0;

  // Emits all that it holds. It may be written to again afterwards.
  virtual Status Flush() = 0;
};

// Joins Fragments of any Encoders into one file, with its header and footer. One thread calls it at a time.
class Assembler {
 public:
  virtual ~Assembler() = default;
  virtual Status Append(const Fragment& fragment) = 0;

  // Leaves a valid file, also after no Fragments. It does not close the stream.
  virtual Status Finish() = 0;
};

// One schema and one set of options, checked. Any thread may call it. It outlives what it makes.
class Encoding {
 public:
  virtual ~Encoding() = default;
  virtual Result<std::unique_ptr<Encoder>> NewEncoder(EmitFragment emit) const = 0;

  // `out` need not be seekable.
  virtual Result<std::unique_ptr<Assembler>> NewAssembler(std::shared_ptr<arrow::io::OutputStream> out) const = 0;
};

struct WriteRequest {
  std::shared_ptr<arrow::Schema> schema;
  FileOptions options;  // `format` is set, and so is `compression` where the target's extension names one.
  bool pipe = false;
};

struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;  // Without the dot. Part files get the first.

  // A compressed file is compressed as a whole, and named like "a.csv.gz". Its Encoding writes plain text.
  bool text = false;

  Result<std::unique_ptr<Source>> (*open_source)(ReadRequest request, RunContext& context) = nullptr;
  Result<std::unique_ptr<Encoding>> (*make_encoding)(const WriteRequest& request, RunContext& context) = nullptr;

  bool lines = false;      // More rows can follow the last byte of a file.
  bool delimited = false;  // It holds text under a header, and no types.
};

}  // namespace towline
