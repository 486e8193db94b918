#pragma once

#include "stores/s3/service.h"
#include "stores/store.h"

namespace towline::s3 {

std::shared_ptr<Store> MakeObjectStore(ServiceOptions options, RunContext& context);

}  // namespace towline::s3
