#pragma once

#include "formats/records/tree.h"
#include "formats/xml/cutter.h"

namespace towline::xml {

// Each element becomes a record, whose position is in the text. An attribute's key is "@name", a child's is its name,
// and children of one name are an array. Text beside those has records::kTextKey, and keeps any tags that are in it.
Status ElementsToTree(const Elements& elements, const Entities& entities, records::Tree& tree);

}  // namespace towline::xml
