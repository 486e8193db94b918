#pragma once

#include <arrow/buffer.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/channel.h"
#include "core/batch.h"

namespace towline::postgres {

// Rows in the form of a binary COPY, where they arrived: about a batch's worth.
class RowBlock {
 public:
  // This much may be read past the end of any row.
  static constexpr size_t kPaddingBytes = 64;

  // In order. Each starts with its count of fields.
  const std::vector<std::string_view>& rows() const { return rows_; }
  int64_t bytes() const;

  // Moves the rows together, after which rows() is not to be used.
  WireRows Pack();

 private:
  friend class RowStream;

  // Drops the rows, and puts `start` (which may lie in this block) at the front of `capacity` bytes.
  Status Reset(size_t capacity, std::string_view start);
  char* data() const { return buffer_->mutable_data_as<char>(); }
  size_t capacity() const { return buffer_->size() - kPaddingBytes; }

  std::unique_ptr<arrow::Buffer> buffer_;
  std::vector<std::string_view> rows_;
};

struct RowRequest {
  std::vector<std::string> settings;  // Statements to run first.
  std::vector<std::string> queries;

  // For each column: its text is also its binary form. Asking for such text spares the server a sixth of its work on a
  // usual table, since it sets up a buffer of 1 kB for every binary value.
  std::vector<bool> plain_text;
};

// Gives all the rows of some queries, checked against the server's counts. Destroyed early, it cancels them, which may
// leave the transaction aborted.
class RowStream {
 public:
  static Result<std::unique_ptr<RowStream>> Start(Connection& connection, const RowRequest& request);

  explicit RowStream(Connection& connection) : connection_(connection) {}
  RowStream(const RowStream&) = delete;
  RowStream& operator=(const RowStream&) = delete;
  ~RowStream();

  // False, with `block` empty, after the last row.
  Result<bool> Next(RowBlock& block);

 private:
  Status FillFromChannel(RowBlock& block);
  Status FillFromLibpq(RowBlock& block);
  void TakeData(std::string_view data, RowBlock& block);
  void TakeMessage(char type, std::string_view body);

  Connection& connection_;
  std::optional<Channel> channel_;
  std::string unparsed_;  // What did not fit in the last block.
  Status failed_;
  int64_t rows_seen_ = 0;
  int64_t rows_reported_ = 0;
  bool header_due_ = false;
  bool copying_ = false;  // For libpq.
  bool ended_ = false;    // Nothing more can be read.
};

}  // namespace towline::postgres
