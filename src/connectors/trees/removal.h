// All that a tree copy deletes. It runs only once every copy is committed.
#pragma once

#include "connectors/trees/index.h"
#include "connectors/trees/item.h"
#include "connectors/trees/job.h"

namespace towline::tree {

// What the target holds and the source does not. A dry run only names it.
Status RemoveExtras(const Job& job, TargetIndex& index);

// The source's files that are still as they were copied, and the folders that this empties.
Status RemoveMoved(const Job& job, Spool& moved);

}  // namespace towline::tree
