#include "formats/bytes/recoder.h"

#include <arrow/util/string.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>

namespace towline {
namespace {

// Stops at the first character that it cannot convert.
std::string ConvertPrefix(void* converter, std::string_view text) {
  std::string converted;
  char* in = const_cast<char*>(text.data());
  size_t in_left = text.size();
  for (bool full = true; full;) {
    const size_t done = converted.size();
    size_t out_left = 2 * in_left + 16;
    converted.resize(done + out_left);
    char* out = converted.data() + done;
    full = iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) && errno == E2BIG;
    converted.resize(converted.size() - out_left);
  }
  return converted;
}

std::string_view CharacterAt(std::string_view text, size_t position) {
  const auto continues = [&](size_t i) { return i < text.size() && (static_cast<uint8_t>(text[i]) & 0xC0U) == 0x80U; };
  size_t end = position + 1;
  while (position > 0 && continues(position)) --position;
  while (continues(end)) ++end;
  return text.substr(position, end - position);
}

}  // namespace

void Recoder::Close::operator()(void* converter) const { iconv_close(converter); }

Result<Recoder> Recoder::Open(const std::string& encoding) {
  Recoder recoder;
  recoder.encoding_ = encoding;
  const std::string name = arrow::internal::AsciiToLower(encoding);
  if (name == "utf-8-sig") recoder.byte_order_mark_ = "\uFEFF";
  if (name.empty() || name == "utf-8" || name == "utf8" || name == "utf-8-sig") return recoder;

  const auto open = [](const std::string& to, const std::string& from) {
    iconv_t converter = iconv_open(to.c_str(), from.c_str());
    return Converter(reinterpret_cast<intptr_t>(converter) == -1 ? nullptr : converter);
  };
  recoder.forth_ = open(name, "UTF-8");
  recoder.back_ = open("UTF-8", name);
  if (!recoder.forth_ || !recoder.back_) {
    return BadUsage("--encoding: {} is not known; try utf-8, utf-8-sig, utf-16, latin1 or windows-1252",
                    Excerpt(encoding));
  }
  // A converter writes its mark, and looks for one, only before the first character.
  const std::string first = ConvertPrefix(recoder.forth_.get(), "\n");
  const std::string second = ConvertPrefix(recoder.forth_.get(), "\n");
  recoder.byte_order_mark_ = first.substr(0, first.size() - second.size());
  ConvertPrefix(recoder.back_.get(), first);
  return recoder;
}

Result<std::shared_ptr<arrow::Buffer>> Recoder::Convert(std::shared_ptr<arrow::Buffer> lines, std::string& misfit) {
  if (!converts()) return lines;
  const std::string_view text(*lines);
  std::string converted = ConvertPrefix(forth_.get(), text);
  // iconv replaces some characters without a word, such as a yen sign by a backslash.
  const std::string restored = ConvertPrefix(back_.get(), converted);
  if (restored == text) return arrow::Buffer::FromString(std::move(converted));
  misfit = CharacterAt(text, std::ranges::mismatch(text, restored).in1 - text.begin());
  return BadData("{} has no character {}; use --encoding utf-8", encoding_, Excerpt(misfit));
}

}  // namespace towline
