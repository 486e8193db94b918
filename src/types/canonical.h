// The Arrow types that travel between sources and sinks. Keeping them few keeps every kernel small:
//   null, bool, int8 to int64, uint8 to uint64, float32, float64, decimal64 (up to 18 digits), decimal128 (19 to 38),
//   decimal256 (above), utf8, binary, date32, time64 (micro or nano), timestamp (any unit; no zone, or an instant with
//   a zone), duration, month_day_nano_interval, the uuid and json extension types, and list, struct and map of these.
#pragma once

#include <arrow/array.h>
#include <arrow/type.h>

#include <memory>

#include "core/status.h"

namespace towline {

using Type = std::shared_ptr<arrow::DataType>;
using Column = std::shared_ptr<arrow::Array>;

bool IsUuid(const arrow::DataType& type);
bool IsJson(const arrow::DataType& type);

// The narrowest decimal type with this many digits.
Type DecimalType(int precision, int scale);

// The canonical type that holds every value of `type`: utf8 for string views, the values' type for a dictionary.
// CastExact converts to it.
Result<Type> CanonicalType(const Type& type);

// The type under which a canonical one is recorded in a file, for readers that know no decimal64.
Type PortableType(const Type& type);

}  // namespace towline
