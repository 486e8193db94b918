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

// Rows of a binary COPY where they arrived, about a batch's worth.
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
  friend class CopyOut;

  // Drops the rows, and puts `start` (which may lie in this block) at the front of `capacity` bytes.
  Status Reset(size_t capacity, std::string_view start);
  char* data() const { return buffer_->mutable_data_as<char>(); }
  size_t capacity() const { return buffer_->size() - kPaddingBytes; }

  std::unique_ptr<arrow::Buffer> buffer_;
  std::vector<std::string_view> rows_;
};

// Runs statements of which one or more are binary COPY TO STDOUT, and gives all their rows, checked against the
// server's counts. Destroyed early, it cancels them, which may leave the transaction aborted.
class CopyOut {
 public:
  static Result<std::unique_ptr<CopyOut>> Start(Connection& connection, const std::string& sql);

  explicit CopyOut(Connection& connection) : connection_(connection) {}
  CopyOut(const CopyOut&) = delete;
  CopyOut& operator=(const CopyOut&) = delete;
  ~CopyOut();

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
