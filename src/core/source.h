// The reading half of a connector. The engine calls, in this order:
//   open, schema, [wire_format, UseWire], MakePlan, OpenReader or OpenStream on the workers, [Widen and again].
#pragma once

#include <arrow/type.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/batch.h"
#include "core/context.h"
#include "core/split.h"

namespace towline {

// What the target wants, known before the source is opened. A source may ignore it: what differs is cast exactly.
struct SourceHints {
  // By source column name: from --type, else from the table that exists at the target. A source that parses or
  // renders text delivers these types instead of guessing, and refuses a value that does not fit them.
  std::map<std::string, std::shared_ptr<arrow::DataType>> types;

  // Every value will be written as text in the standard spelling. A source may deliver a column as that very text,
  // where that is faster or carries values that an Arrow type cannot hold.
  bool text_target = false;

  // What was written cannot be taken back (a pipe), so Widen is not possible: settle guessed types while opening.
  bool settle_types = false;
};

// Reads splits, one after another, on one worker.
class Reader {
 public:
  virtual ~Reader() = default;

  // Emits every row of the split, in the source's order. After an error the Reader is only destroyed.
  virtual Status Read(const Split& split, const Emit& emit) = 0;

  // How many bytes it has taken from the source so far.
  virtual int64_t bytes_read() const = 0;
};

// Whole records that were fetched from a stream. Any worker may decode them, once, while others fetch the next.
struct Block {
  std::move_only_function<Status(const Emit&)> decode;
  int64_t source_bytes = 0;
};

class BlockStream {
 public:
  virtual ~BlockStream() = default;

  // The next block, of up to about PlanRequest::split_bytes. One thread calls it at a time, not always the same one.
  // The stream outlives its blocks.
  virtual Result<std::optional<Block>> Next() = 0;
};

// Opening a Source pins it: from then until it is destroyed, all that it reads shows one moment. A database applies
// the spec's select, where and limit. It outlives its Readers and streams.
class Source {
 public:
  virtual ~Source() = default;

  // For messages, and as the default name of a target table: a table's name without its schema, a file's stem.
  // Empty where there is none.
  virtual std::string name() const = 0;

  // Fields may carry their native type as metadata, under a key that starts with "towline.".
  virtual std::shared_ptr<arrow::Schema> schema() const = 0;

  // Names the encoding in which it could emit WireRows; empty for none. After UseWire it emits nothing else.
  virtual std::string wire_format() const { return ""; }
  virtual void UseWire() {}

  virtual Result<Plan> MakePlan(const PlanRequest& request) = 0;

  // Called on each worker's thread, at once. Worker 0 always gets a Reader without waiting for another connection.
  // Any other gets null, with a Note, where the source cannot serve one more, and null as soon as `unwanted` is set.
  // After Widen it is called again, when the earlier Readers are gone.
  virtual Result<std::unique_ptr<Reader>> OpenReader(int worker, std::stop_token unwanted) = 0;

  // For a split that is `streamed`, on the thread of a worker whose Reader is idle.
  virtual Result<std::unique_ptr<BlockStream>> OpenStream(const Split& split);

  // After a read failed with Fault::kWidened, and the other reads have run to their ends (the stop token is not set):
  // makes the schema hold every value of the source, and says so in a Note.
  // The engine then discards what was staged and starts again, once, at MakePlan. Where that cannot be done, the
  // kWidened error is what the user sees, so its message names --type.
  virtual Status Widen();
};

}  // namespace towline
