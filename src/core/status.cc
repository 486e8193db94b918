#include "core/status.h"

#include <cerrno>
#include <memory>
#include <system_error>

namespace towline {
namespace {

class FaultDetail final : public arrow::StatusDetail {
 public:
  explicit FaultDetail(Fault fault, std::chrono::milliseconds retry_after = {})
      : fault_(fault), retry_after_(retry_after) {}
  const char* type_id() const override { return "towline::Fault"; }
  std::string ToString() const override { return fmt::format("fault {}", static_cast<int>(fault_)); }
  Fault fault() const { return fault_; }
  std::chrono::milliseconds retry_after() const { return retry_after_; }

 private:
  Fault fault_;
  std::chrono::milliseconds retry_after_;
};

}  // namespace

Status MakeError(Fault fault, std::string message) {
  return {arrow::StatusCode::Invalid, std::move(message), std::make_shared<FaultDetail>(fault)};
}

Fault FaultOf(const Status& status) {
  const auto* detail = dynamic_cast<const FaultDetail*>(status.detail().get());
  return detail != nullptr ? detail->fault() : Fault::kFatal;
}

Status Stopped() { return MakeError(Fault::kStopped, "interrupted"); }

Status Throttled(std::string message, std::chrono::milliseconds retry_after) {
  return {arrow::StatusCode::Invalid, std::move(message),
          std::make_shared<FaultDetail>(Fault::kThrottled, retry_after)};
}

std::chrono::milliseconds RetryAfterOf(const Status& status) {
  const auto* detail = dynamic_cast<const FaultDetail*>(status.detail().get());
  return detail != nullptr ? detail->retry_after() : std::chrono::milliseconds();
}

Status SystemError(std::string_view action, std::string_view path) {
  const std::string reason = std::generic_category().message(errno);
  return Failure("cannot {} {}: {}", action, path, reason);
}

Status At(std::string_view place, Status status) {
  if (status.ok()) return status;
  return {status.code(), fmt::format("{}: {}", place, status.message()), status.detail()};
}

std::string Excerpt(std::string_view value) {
  constexpr size_t kMostBytes = 60;
  if (value.size() <= kMostBytes) return fmt::format("{:?}", value);
  size_t cut = kMostBytes;
  while (cut > kMostBytes - 3 && (static_cast<unsigned char>(value[cut]) & 0xC0U) == 0x80U) --cut;
  return fmt::format("{:?}...", value.substr(0, cut));
}

}  // namespace towline
