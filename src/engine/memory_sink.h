#pragma once

#include <memory>

#include "core/sink.h"
#include "engine/copy.h"

namespace towline {

// For one worker. `into` outlives it.
std::unique_ptr<Sink> MemorySink(RowsInMemory& into);

}  // namespace towline
