#include "formats/avro/bytes.h"

#include <arrow/result.h>

namespace towline::avro {

void Bytes::Grow(int64_t bytes) {
  auto grown = arrow::AllocateBuffer(std::max({size() + bytes, 2 * size(), usual_bytes_}));
  if (!grown.ok()) throw std::bad_alloc();
  char* start = (*grown)->mutable_data_as<char>();
  next_ = std::ranges::copy(view(), start).out;
  buffer_ = *std::move(grown);
  start_ = start;
  end_ = start + buffer_->size();
}

std::shared_ptr<arrow::Buffer> Bytes::Take() {
  if (!buffer_) Grow(0);
  auto taken = arrow::SliceBuffer(buffer_, 0, size());
  const int64_t usual_bytes = size() + (size() / 4) + 64;
  *this = {};
  usual_bytes_ = usual_bytes;
  return taken;
}

}  // namespace towline::avro
