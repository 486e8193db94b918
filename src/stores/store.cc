#include "stores/store.h"

namespace towline {
namespace {

constexpr std::string_view kUnfinishedSuffix = ".towline-part";

}  // namespace

std::string UnfinishedKey(std::string_view key, const RunContext& context, int64_t serial) {
  return fmt::format("{}.{}-{}{}", key.substr(0, key.rfind('/') + 1), serial, context.run_id(), kUnfinishedSuffix);
}

bool IsUnfinishedFile(std::string_view key) {
  return key.ends_with(kUnfinishedSuffix) && key[key.rfind('/') + 1] == '.';
}

Result<Store::ReadRange> Store::OpenRanges(const Entry& entry) {
  return ReadRange([this, &entry](int64_t offset, std::span<char> out) { return Read(entry, offset, out, nullptr); });
}

Result<std::shared_ptr<arrow::io::InputStream>> Store::OpenStream(const Entry& entry) {
  return Failure("the size of {} is not known", UrlOf(entry.key));
}

}  // namespace towline
