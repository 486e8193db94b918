#pragma once

#include <functional>
#include <memory>

#include "stores/store.h"

namespace towline {

// The same store, with the one retry policy: transient errors are tried again with back-off, and when the service
// pushes back (throttling, rising latency) fewer requests are let through at once, and later more again. A write whose
// answer was lost counts as done if the file holds its bytes. A Delete that is called once the run has stopped is
// cleaning up, and goes ahead.
std::shared_ptr<Store> Steadied(std::shared_ptr<Store> store, RunContext& context);

// A few quick tries, whether or not the run has stopped: for an Upload's destructor, which no wrapper can repeat.
Status RetryCleanup(const std::function<Status()>& attempt);

}  // namespace towline
