#include "core/bad_rows.h"

#include <string>

namespace towline {
namespace {

constexpr std::string_view kFile = "the temporary file of bad rows";

bool WriteText(const std::string& text, std::FILE* file) {
  const size_t size = text.size();
  return std::fwrite(&size, sizeof size, 1, file) == 1 && std::fwrite(text.data(), 1, size, file) == size;
}

bool ReadText(std::string& text, std::FILE* file) {
  size_t size = 0;
  if (std::fread(&size, sizeof size, 1, file) != 1) return false;
  text.resize(size);
  return std::fread(text.data(), 1, size, file) == size;
}

}  // namespace

Status BadRows::Add(const BadRow& row, Stage stage) {
  const std::scoped_lock lock(mutex_);
  ++count_;
  if (stage == Stage::kReading) ++never_emitted_;
  if (spec_.log) ARROW_RETURN_NOT_OK(Keep(row));
  if (count_ <= spec_.limit.value_or(count_)) return Status::OK();
  return Failure("there are more bad rows than the {} that --max-bad-rows allows; the last: {}{}{}", *spec_.limit,
                 row.place, row.place.empty() ? "" : ": ", row.reason);
}

Status BadRows::Keep(const BadRow& row) {
  if (!file_) file_.reset(std::tmpfile());
  if (!file_ || !WriteText(row.place, file_.get()) || !WriteText(row.reason, file_.get()) ||
      !WriteText(row.row, file_.get())) {
    return SystemError("write to", kFile);
  }
  ++kept_;
  return Status::OK();
}

void BadRows::Clear() {
  file_.reset();
  kept_ = count_ = never_emitted_ = 0;
}

Status BadRows::WriteLog() {
  if (file_ && std::fseek(file_.get(), 0, SEEK_SET) != 0) return SystemError("write to", kFile);
  BadRow row;
  for (; kept_ > 0; --kept_) {
    if (!ReadText(row.place, file_.get()) || !ReadText(row.reason, file_.get()) || !ReadText(row.row, file_.get())) {
      return SystemError("read", kFile);
    }
    ARROW_RETURN_NOT_OK(spec_.log(row));
  }
  return spec_.close_log ? spec_.close_log() : Status::OK();
}

}  // namespace towline
