#pragma once

#include <parquet/exception.h>
#include <parquet/schema.h>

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

// How many Parquet columns a field has.
inline int CountLeaves(const parquet::schema::Node& node) {
  if (node.is_primitive()) return 1;
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  int count = 0;
  for (int i = 0; i < group.field_count(); ++i) count += CountLeaves(*group.field(i));
  return count;
}

}  // namespace towline::parquet_format
