// liborc's column vectors as Arrow arrays. Arrow's own adapter reads every timestamp as nanoseconds, and so turns
// 9999-12-31 into another day.
#pragma once

#include <orc/Type.hh>
#include <orc/Vector.hh>

#include "types/canonical.h"

namespace towline::orc_format {

// Timestamps at any depth get `unit`.
Result<Type> ArrowTypeOf(const orc::Type& type, arrow::TimeUnit::type unit);

// The vector is a tight one, and `type` is ArrowTypeOf its own. A timestamp that needs nanoseconds in a column of
// microseconds fails with kWidened. Text is not checked.
Result<std::shared_ptr<arrow::ArrayData>> ToArrow(const orc::ColumnVectorBatch& vector, const Type& type);

}  // namespace towline::orc_format
