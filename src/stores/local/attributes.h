// Where a file system keeps Attributes: the content type in user.mime_type, other headers in user.towline.HEADER, and
// the user's metadata in user.NAME.
#pragma once

#include <string>

#include "stores/store.h"

namespace towline::local {

// All but the time.
Result<Attributes> ReadAttributesOf(const std::string& path, bool with_permissions);

// What the file system or the user's rights do not allow gets a Note. `name` stands for the file in messages.
Status ApplyAttributes(int descriptor, const Attributes& attributes, std::string_view name, RunContext& context);

}  // namespace towline::local
