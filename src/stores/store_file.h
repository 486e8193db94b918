#pragma once

#include <arrow/io/interfaces.h>

#include <memory>

#include "stores/store.h"

namespace towline {

// A listed file of known size, as formats read it. With `read_ahead`, for a store where each request costs a round
// trip, each run of reads that follow one another is fetched in growing steps, within a fixed amount of memory.
Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenStoreFile(std::shared_ptr<Store> store, Entry entry,
                                                                   bool read_ahead);

}  // namespace towline
