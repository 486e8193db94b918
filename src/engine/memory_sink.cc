#include "engine/memory_sink.h"

namespace towline {
namespace {

class Keeper final : public Writer {
 public:
  explicit Keeper(RowsInMemory& into) : into_(into) {}

  Status Write(const Batch& batch) override {
    receipt_.rows += into_.batches.emplace_back(std::get<Rows>(batch))->num_rows();
    return Status::OK();
  }

  Result<Receipt> Finish() override { return receipt_; }

 private:
  RowsInMemory& into_;
  Receipt receipt_;
};

class Memory final : public Sink {
 public:
  explicit Memory(RowsInMemory& into) : into_(into) {}

  SinkTraits traits() const override { return {.ordered = true}; }

  Status Begin(const std::shared_ptr<arrow::Schema>& schema) override {
    into_ = {.schema = schema};
    return Status::OK();
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<Keeper>(into_);
  }

  Result<Published> Commit(const std::vector<Receipt>& /*receipts*/) override { return Published{}; }

 private:
  RowsInMemory& into_;
};

}  // namespace

std::unique_ptr<Sink> MemorySink(RowsInMemory& into) { return std::make_unique<Memory>(into); }

}  // namespace towline
