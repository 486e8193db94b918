#include "formats/ipc/ipc.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenIpcSource(ReadRequest, RunContext&) {
  return Failure("Arrow IPC is not implemented yet");
}

}  // namespace towline
