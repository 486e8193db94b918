#include "engine/row_filter.h"

namespace towline {

Result<std::unique_ptr<RowFilter>> RowFilter::Make(const std::shared_ptr<arrow::Schema>&, const std::string&) {
  return Failure("--where is not implemented for files yet");
}

}  // namespace towline
