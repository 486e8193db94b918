// Attributes as an object's user metadata, for every store that has no place of its own for times and permissions.
#pragma once

#include <map>
#include <string>

#include "stores/store.h"

namespace towline {

// By name, without the store's prefix such as "x-amz-meta-".
using ObjectMetadata = std::map<std::string, std::string>;

struct MetadataStyle {
  bool identifier_names = false;  // Names hold only letters, digits and '_', as on Azure.
  bool iso_time = false;          // "mtime" is RFC 3339, as rclone has it on Azure and GCS. Else seconds since 1970.
};

// The user's metadata, the time and the permissions; not the headers. Every name and value is safe in an HTTP header:
// a value that would not be becomes an RFC 2047 word, and a name gets the prefix "towline_" and escapes.
ObjectMetadata ToObjectMetadata(const Attributes& attributes, MetadataStyle style);

// The reverse, for any style. It leaves the headers alone, and the time too where there is no "mtime". Without
// `with_permissions` those entries stay plain metadata, so that a copy between object stores never loses them.
void ApplyObjectMetadata(const ObjectMetadata& stored, bool with_permissions, Attributes& attributes);

}  // namespace towline
