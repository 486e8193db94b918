// Data Factory's names of files and tables, in the engine's terms.
#pragma once

#include <string>
#include <string_view>

#include "adf/connect/services.h"

namespace towline::adf {

// Without empty steps, and with a closing '/' unless it is empty. Fails where it would lead out of the service's root.
Result<std::string> FolderPath(std::string_view path);

// `path` is below the service's root. For a web server it is a relative URL.
Result<Location> LocationIn(const Service& service, std::string_view path);

std::string_view FileNameOf(std::string_view path);

// As the database that the service leads to takes it. A `qualified` name may be "schema.table" or "[a].[b]".
std::string TableName(const Service& service, std::string schema, std::string name, bool qualified);

}  // namespace towline::adf
