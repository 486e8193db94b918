// What CopySpec::mapping does to a source's columns.
#pragma once

#include <string>
#include <vector>

#include "core/sink.h"
#include "core/source.h"
#include "core/spec.h"
#include "types/reshape.h"

namespace towline {

// With no `to_position` left: each has become a name of the existing table, or else a place in the list.
Result<std::vector<MappedColumn>> PlaceInTarget(std::vector<MappedColumn> mapping, const SinkTraits& target);

// The columns that the source need read. Empty for all.
std::vector<std::string> MappedNames(const std::vector<MappedColumn>& mapping);

// Asks for the type that each column will be given, where the source knows it by name and it has only one use.
Status HintMappedTypes(const CopySpec& spec, const SinkTraits& target, SourceHints& hints);

// Selects and renames. Returns the names that the columns had.
Result<std::vector<std::string>> ApplyMapping(const std::vector<MappedColumn>& mapping, Reshape& reshape);

}  // namespace towline
