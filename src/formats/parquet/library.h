#pragma once

#include <parquet/exception.h>

#include <exception>
#include <type_traits>

#include "core/status.h"

namespace towline::parquet_format {

// libparquet reports errors by throwing. Runs `call`, which returns a Status or a Result, and returns those too.
template <typename Call>
std::invoke_result_t<Call> Guarded(Call call) {
  try {
    return call();
  } catch (const parquet::ParquetStatusException& error) {
    return error.status();
  } catch (const std::exception& error) {
    return Failure("{}", error.what());
  }
}

}  // namespace towline::parquet_format
