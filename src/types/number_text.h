// Numbers that no Arrow type holds, such as those of PostgreSQL's plain numeric, travel as text in the standard
// spelling. A file's own decimal mark still applies to them.
#pragma once

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

namespace towline {

// What a target asks for in SinkTraits::existing. To a source that does not look for it, it is utf8.
class NumberTextType final : public arrow::StringType {};

inline bool IsNumberText(const arrow::DataType& type) { return dynamic_cast<const NumberTextType*>(&type) != nullptr; }

// The metadata by which a source marks a field of such text. Unlike a type, it is kept in Parquet and Arrow files.
inline constexpr const char* kNumberTextKey = "towline.number";

inline bool HoldsNumberText(const arrow::Field& field) {
  return field.type()->id() == arrow::Type::STRING && field.HasMetadata() && field.metadata()->Contains(kNumberTextKey);
}

}  // namespace towline
