// The Source of every format that is a run of records. A format cuts its files into Pieces and parses them into Trees;
// sampling, types, splits, mapping and columns are done here.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/records/tree.h"

namespace towline::records {

inline constexpr size_t kPieceBytes = kBatchBytes;
inline constexpr size_t kMostRecordBytes = 256 << 20;

// Whole records, of about kPieceBytes. Its errors, like its stream's, name the line but not the file.
class Piece {
 public:
  virtual ~Piece() = default;
  virtual int64_t bytes() const = 0;

  // Fills an empty tree, which may point into the Piece. Any thread may call it, and more than once.
  virtual Status Parse(Tree& tree) const = 0;

  // "line 12", for a Tree::Record's position.
  virtual std::string Place(uint32_t position) const = 0;
};

class PieceStream {
 public:
  virtual ~PieceStream() = default;

  // Null at the end. The stream outlives its Pieces.
  virtual Result<std::unique_ptr<Piece>> Next() = 0;

  // Of the file as it is stored.
  virtual int64_t bytes_read() const = 0;

  // The columns that a header names.
  virtual std::vector<std::string> columns() const { return {}; }
};

// Until a first record has been found, files are opened in order by one thread. Then any thread may call it.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;
  virtual Dialect dialect() const = 0;

  // `file` outlives the stream.
  virtual Result<std::unique_ptr<PieceStream>> Open(const InputFile& file) = 0;

  // Whether OpenRange can read the file, as far as is known. If a range shows otherwise, it fails with Fault::kWidened,
  // and the answer is certain once Open has read all of the file.
  virtual Result<bool> HasRanges(const InputFile& /*file*/) { return false; }

  // The records that start in these bytes.
  virtual Result<std::unique_ptr<PieceStream>> OpenRange(const InputFile& file, int64_t /*begin*/, int64_t /*end*/) {
    return Failure("{} cannot be read in ranges", file.path);
  }
};

Result<std::unique_ptr<Source>> OpenRecordSource(ReadRequest request, std::unique_ptr<RecordFormat> format,
                                                 RunContext& context);

}  // namespace towline::records
