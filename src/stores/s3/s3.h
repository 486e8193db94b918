// Amazon S3 and its likes, and Google Cloud Storage through its XML API. Keys are "BUCKET/KEY".
#pragma once

#include "stores/store.h"

namespace towline {

// As OpenPlace.
Result<Place> OpenS3(const Location& location, RunContext& context);
Result<Place> OpenGoogleStorage(const Location& location, RunContext& context);

}  // namespace towline
