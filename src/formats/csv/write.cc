#include "formats/csv/csv.h"

namespace towline {

Result<std::unique_ptr<Encoding>> MakeCsvEncoding(const WriteRequest&, RunContext&) {
  return Failure("writing CSV is not implemented yet");
}

}  // namespace towline
