#include "formats/ipc/ipc.h"

namespace towline {

Result<std::unique_ptr<Encoding>> MakeIpcEncoding(const WriteRequest&, RunContext&) {
  return Failure("Arrow IPC is not implemented yet");
}

}  // namespace towline
