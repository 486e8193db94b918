// Errors are values. A connector classifies an error once, at its edge; the engine decides what follows.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>
#include <fmt/format.h>

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

namespace towline {

using arrow::Result;
using arrow::Status;

enum class Fault {
  kFatal,      // Also every error that a library made.
  kUsage,      // The options are wrong whatever the data holds. Exit status 2.
  kBadData,    // A value or record cannot be carried unchanged.
  kTransient,  // Trying again may work: a dropped connection, a recovery conflict.
  kThrottled,  // The service asks for fewer requests: see Throttled.
  kExists,     // What was to be created is there already.
  kWidened,    // A value does not fit a guessed type: see Source::Widen.
  kStopped,    // The run was asked to stop.
};

Status MakeError(Fault fault, std::string message);
Fault FaultOf(const Status& status);

// Messages name the place, the cause and the remedy, start in lower case and have no full stop:
// "column total: 21 digits do not fit decimal(18,2); use --type total=text".
template <typename... Args>
Status Failure(fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(Fault::kFatal, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
Status BadUsage(fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(Fault::kUsage, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
Status BadData(fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(Fault::kBadData, fmt::format(format, std::forward<Args>(args)...));
}

Status Stopped();

// `retry_after` is what the service asked for; zero where it did not say.
Status Throttled(std::string message, std::chrono::milliseconds retry_after = {});
std::chrono::milliseconds RetryAfterOf(const Status& status);

// "cannot ACTION PATH: " and the reason that errno holds.
Status SystemError(std::string_view action, std::string_view path);

// Puts "PLACE: " before an error's message and keeps its Fault. Success passes through.
Status At(std::string_view place, Status status);

template <typename T>
Result<T> At(std::string_view place, Result<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

// A user's value for a message: in quotes, cut when long, with control characters and invalid UTF-8 escaped.
std::string Excerpt(std::string_view value);

}  // namespace towline
