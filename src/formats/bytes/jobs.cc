#include "formats/bytes/jobs.h"

#include <arrow/util/thread_pool.h>

namespace towline {

size_t JobsAhead() { return size_t{2} * arrow::GetCpuThreadPoolCapacity(); }

// A job that the pool refuses is destroyed, and its future then throws.
void Spawn(std::function<void()> job) { std::ignore = arrow::internal::GetCpuThreadPool()->Spawn(std::move(job)); }

}  // namespace towline
