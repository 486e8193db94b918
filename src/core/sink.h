// The writing half of a connector. The engine calls, in this order:
//   open, traits, [AcceptsWire], Begin, OpenWriter on the workers, Commit.
// Destroying a Sink that has not committed removes all that it staged.
#pragma once

#include <arrow/type.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/batch.h"
#include "core/context.h"

namespace towline {

// What one Writer has staged and sealed. A piece is a split, or a block of a streamed one; pieces are numbered from 0
// in the order in which they start.
struct Receipt {
  std::string staged;  // What only the Sink understands: a part file's name.
  int64_t rows = 0;    // As the Writer or its server counted them, with those that it set aside.
  int64_t bytes = 0;
  std::vector<int64_t> pieces;  // The engine fills this in.
};

// Writes pieces, one after another, on one worker. After an error it is only destroyed.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual Status BeginPiece(int64_t /*piece*/) { return Status::OK(); }
  virtual Status Write(const Batch& batch) = 0;

  // May seal all that was written since the last Receipt.
  virtual Result<std::optional<Receipt>> EndPiece() { return std::nullopt; }

  // Seals the rest, which may be nothing. The last call.
  virtual Result<Receipt> Finish() = 0;
};

struct SinkTraits {
  // The columns of the table that is there and will be kept, with null() as the type of one that has no Arrow type.
  std::shared_ptr<arrow::Schema> existing;

  bool ordered = false;      // The target keeps the order of the pieces.
  bool text_target = false;  // See SourceHints.
  bool revocable = true;     // Nothing shows before Commit.
  std::string atomic_unit;   // For the plan: "the whole table".
};

struct Published {
  int64_t files = 0;
  int64_t bytes = 0;
};

// Opening a Sink checks the mode against what is at the target, and changes nothing. It outlives its Writers.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual SinkTraits traits() const = 0;

  // Whether it can load WireRows of this format and these columns. If it says yes, it gets nothing else.
  virtual bool AcceptsWire(const std::string& /*format*/, const arrow::Schema& /*schema*/) { return false; }

  // Starts staging. Columns are matched to existing ones by name (types/match.h) and cast exactly.
  virtual Status Begin(const std::shared_ptr<arrow::Schema>& schema) = 0;

  // As Source::OpenReader: worker 0 never waits for another connection, and any other may get null.
  virtual Result<std::unique_ptr<Writer>> OpenWriter(int worker, std::stop_token unwanted) = 0;

  // Publishes what the receipts hold, in one step. By now the Writers and the Source are gone, so the source's locks
  // cannot block it. After an error the target is as it was.
  virtual Result<Published> Commit(const std::vector<Receipt>& receipts) = 0;
};

}  // namespace towline
