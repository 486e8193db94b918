#pragma once

#include <parquet/column_page.h>
#include <parquet/column_reader.h>

#include <memory>

#include "formats/parquet/read/column_decoder.h"

namespace towline::parquet_format {

// The pages of a flat column's chunk, one in memory at a time. It may throw, as libparquet does.
class PageStream {
 public:
  static Result<std::unique_ptr<PageStream>> Open(const FieldRequest& request);

  // The next page, decompressed and valid until the next call; null at the end. Data pages that lie wholly within
  // `rows_to_skip` are passed over by their headers, and their rows are taken off it.
  std::shared_ptr<parquet::Page> Next(int64_t& rows_to_skip);

 private:
  std::unique_ptr<parquet::PageReader> pages_;
  int64_t rows_to_skip_ = 0;
};

}  // namespace towline::parquet_format
