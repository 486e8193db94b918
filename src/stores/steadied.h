#pragma once

#include <memory>

#include "stores/store.h"

namespace towline {

// The same store, with the one retry policy: transient errors are tried again with back-off, and when the service
// pushes back (throttling, rising latency) fewer requests are let through at once, and later more again.
std::shared_ptr<Store> Steadied(std::shared_ptr<Store> store, RunContext& context);

}  // namespace towline
