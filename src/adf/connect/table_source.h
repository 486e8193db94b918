// A database source: its table or query, and its partition option.
#pragma once

#include <string_view>

#include "adf/connect/dataset.h"
#include "adf/connect/settings.h"

namespace towline::adf {

// Stands in a query for each physical partition of the dataset's table in turn.
inline constexpr std::string_view kPartitionNameMark = "?AdfTabularPartitionName";

// The user's own SQL, under any of its names. Empty where there is none.
std::string QueryOf(const Settings& source);

// Empty for None.
std::string_view PartitionOptionOf(const Settings& source);

// Whether Microsoft's page for this kind of source says that rows outside the bounds are left out.
bool BoundsFilter(const Settings& source);

// Errors go to `source`.
SourceSpec DescribeTable(const Dataset& dataset, const Settings& source, const Notes& note);

// Puts the partitions of the dataset's table, which it asks the server for, in the place of kPartitionNameMark.
Status NamePartitions(const Dataset& dataset, SourceSpec& spec, const ActivityCall& call);

}  // namespace towline::adf
