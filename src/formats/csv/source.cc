#include "formats/csv/csv.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenCsvSource(ReadRequest /*request*/, RunContext& /*context*/) {
  return Failure("CSV files cannot be read yet");
}

}  // namespace towline
