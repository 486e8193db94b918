// An Avro schema as a tree, and its relation to Arrow's types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "types/canonical.h"

namespace towline::avro {

// How a value is laid out in a file.
enum class Wire { kNull, kBoolean, kInt, kLong, kFloat, kDouble, kBytes, kFixed, kEnum, kArray, kMap, kRecord, kUnion };

struct Node {
  Wire wire = Wire::kNull;
  Type type;  // What it is decoded to. A union of several types is a struct with a field for each.
  int fixed_bytes = 0;
  std::vector<std::string> symbols;
  std::vector<std::shared_ptr<const Node>> children;  // Items, values, fields or branches.
  bool uuid_text = false;
  int64_t size = 1;  // Of the tree, counting a named type each time it is used.
};

// Of a file's schema. One that is not a record becomes a record with the single field "value".
Result<std::shared_ptr<const Node>> ParseSchema(std::string_view json);

// The nearest type that Avro holds exactly.
Type StorableType(const Type& type);

// For a schema of storable types; a column that `original` had as a UUID is marked so. Every value may be null.
Result<std::string> SchemaJson(const arrow::Schema& storable, const arrow::Schema& original);

}  // namespace towline::avro
