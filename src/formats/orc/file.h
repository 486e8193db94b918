#pragma once

#include <arrow/io/interfaces.h>

#include <orc/OrcFile.hh>

#include "core/status.h"

namespace towline::orc_format {

// It throws, as the rest of liborc does: call it, and what it returns, inside Guarded.
std::unique_ptr<orc::Reader> OpenReader(std::shared_ptr<arrow::io::RandomAccessFile> file);

// Carries a store's error through liborc.
struct ReadFailure {
  Status status;
};

template <typename Work>
auto Guarded(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const ReadFailure& failure) {
    return failure.status;
  } catch (const std::exception& exception) {
    return BadData("it is damaged, or is not an ORC file ({})", exception.what());
  }
}

}  // namespace towline::orc_format
