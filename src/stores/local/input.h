#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <stop_token>
#include <string>

#include "core/status.h"
#include "stores/local/listing.h"

namespace towline::local {

// Every read fails once the file's size or time is no longer as listed, so a file that is still being written
// cannot give half a result.
Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenListedFile(const ListedFile& file);

Status CheckUnchanged(const ListedFile& file);

// Standard input for "-". Waiting ends when `stop` is set.
Result<std::shared_ptr<arrow::io::InputStream>> OpenInputPipe(const std::string& path, std::stop_token stop);

}  // namespace towline::local
