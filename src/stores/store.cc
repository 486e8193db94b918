#include "stores/store.h"

namespace towline {

Result<std::shared_ptr<arrow::io::InputStream>> Store::OpenStream(const Entry& entry) {
  return Failure("the size of {} is not known", UrlOf(entry.key));
}

}  // namespace towline
