// simdjson finds the tokens, checks the UTF-8 and undoes escapes. The grammar is here, because its own parsers turn
// numbers into doubles or leave skipped values unchecked, and do not say where an error is.
#include "formats/json/parse.h"

#include <simdjson.h>
#include <simdutf.h>

#include <cstring>

#include "formats/json/marks.h"
#include "formats/records/source.h"
#include "formats/records/window.h"
#include "types/parse_digits.h"

namespace towline::json {
namespace {

using records::Kind;
using records::Value;
using Tokenizer = simdjson::internal::dom_parser_implementation;
using Token = const uint32_t*;  // Points at its position. Null stands for an error.

// The quick way for up to eight characters: digits, perhaps with a point among them.
bool IsShortNumber(std::string_view text) {
  if (text.size() > 8) return false;
  const uint64_t others =
      parse::NonDigits(parse::LoadWord(&text[0]) ^ parse::kZeroCharacters) & (~uint64_t{0} >> (64 - 8 * text.size()));
  const size_t whole = std::min<size_t>(std::countr_zero(others) / 8, text.size());
  const bool point = (others & (others - 1)) == 0 && whole + 1 < text.size() && text[whole] == '.';
  return (others == 0 || point) && whole > 0 && (text[0] != '0' || whole == 1);
}

bool IsNumber(std::string_view text) {
  const char* at = text.begin();
  const auto take = [&](char one, char other) {
    const bool found = at != text.end() && (*at == one || *at == other);
    at += found ? 1 : 0;
    return found;
  };
  const auto digits = [&] {
    uint64_t ignored = 0;
    const char* first = std::exchange(at, parse::TakeDigits(at, text.end(), ignored));
    return at != first;
  };
  take('-', '-');
  // Python writes these three.
  if (!take('0', '0') && !digits()) return text == "NaN" || text == "Infinity" || text == "-Infinity";
  if (take('.', '.') && !digits()) return false;
  if (take('e', 'E')) {
    take('+', '-');
    if (!digits()) return false;
  }
  return at == text.end();
}

class Parser {
 public:
  Parser(std::string_view text, const Tokenizer& tokenizer, records::Tree& tree)
      : text_(text),
        tokenizer_(tokenizer),
        end_(tokenizer.structural_indexes.get() + tokenizer.n_structural_indexes),
        tree_(tree),
        backslash_(text.find('\\')) {
    if (backslash_ != std::string_view::npos) {
      // Strings without their escapes go after the text, into room that never moves.
      tree.own_text.reserve(2 * (text.size() + records::Window::kPadding));
      tree.own_text.assign(text).append(records::Window::kPadding, '\0');
      text_ = std::string_view(tree.own_text).substr(0, text.size());
    }
    tree.text = text_.begin();
  }

  Status Run(const Framing& framing, size_t& position) {
    Token at = tokenizer_.structural_indexes.get();
    bool in_array = framing.starts_in_array;
    while (at != nullptr && at != end_) {
      const char c = First(at);
      if (in_array) {
        in_array = c != ']';
        at = c == ',' ? Record(at + 1) : c == ']' ? at + 1 : Expected(at, "a comma or ]");
      } else if (c == '[' && framing.opens_arrays) {
        in_array = true;
        at = First(at + 1) == ']' ? at + 1 : Record(at + 1);
      } else {
        at = Record(at);
      }
    }
    if (at != nullptr && in_array && !framing.may_end_in_array) Expected(at, "a comma or ]");
    position = error_position_;
    return error_;
  }

 private:
  char First(Token at) const { return at < end_ ? text_[*at] : '\0'; }

  // The tokenizer puts the text's size after the last position.
  uint32_t EndOf(Token at) const {
    uint32_t end = at[1];
    while (text_[end - 1] <= ' ' && IsSpace(text_[end - 1])) [[unlikely]]
      --end;
    return end;
  }

  [[gnu::cold]] Token Fail(Token at, Status error) {
    error_position_ = at < end_ ? *at : end_[-1];
    error_ = std::move(error);
    return nullptr;
  }

  [[gnu::cold]] Token Expected(Token at, std::string_view what) {
    if (at >= end_) return Fail(at, BadData("the JSON ends where {} should follow; it may be cut short", what));
    const std::string_view found = text_.substr(*at, EndOf(at) - *at);
    return Fail(at, BadData("this is not valid JSON: {} stands where {} should{}", Excerpt(found), what,
                            found.contains('\0') ? "; if the file is not in UTF-8, give its --encoding" : ""));
  }

  Token Record(Token at) {
    tree_.records.push_back({static_cast<uint32_t>(tree_.values.size()), *at});
    return Any(at, nullptr, 0, 0);
  }

  [[gnu::always_inline]] Token Any(Token at, const char* key, uint32_t key_size, int depth) {
    const char c = First(at);
    Value& value = tree_.values.emplace_back(key, key_size);
    if (c == '"') {
      value.kind = Kind::kString;
      return String(at, value.begin, value.size);
    }
    if (Opens(c)) return Container(at, depth + 1);
    if (at >= end_) [[unlikely]]
      return Expected(at, "a value");
    value.begin = *at;
    value.size = EndOf(at) - *at;
    const std::string_view word(&text_[value.begin], value.size);
    if (c == 't' || c == 'f') {
      value.kind = Kind::kBool;
      if (word == "true" || word == "false") return at + 1;
    } else if (c == 'n') {
      if (word == "null") return at + 1;
    } else if (IsShortNumber(word) || IsNumber(word)) {
      value.kind = Kind::kNumber;
      return at + 1;
    }
    return Expected(at, "a value");
  }

  // Fills in the last value.
  [[gnu::noinline]] Token Container(Token at, int depth) {
    if (depth > records::kMostDepth) {
      return Fail(at, BadData("the record is nested more than {} deep", records::kMostDepth));
    }
    const bool object = First(at) == '{';
    const char closer = object ? '}' : ']';
    const size_t opened = tree_.values.size() - 1;
    tree_.values[opened].kind = object ? Kind::kObject : Kind::kArray;
    if (First(at + 1) == closer) return at + 2;
    do {
      ++at;
      uint32_t key = 0;
      uint32_t key_size = 0;
      if (object) {
        if (First(at) != '"') return Expected(at, "a key in double quotes");
        if (First(at + 1) != ':') return Expected(at + 1, "a colon");
        if (String(at, key, key_size) == nullptr) return nullptr;
        at += 2;
      }
      at = Any(at, text_.begin() + key, key_size, depth);
      if (at == nullptr) return nullptr;
    } while (First(at) == ',');
    if (First(at) != closer) return Expected(at, object ? "a comma or }" : "a comma or ]");
    tree_.Close(opened);
    return at + 1;
  }

  [[gnu::always_inline]] Token String(Token at, uint32_t& begin, uint32_t& size) {
    const uint32_t end = EndOf(at);
    begin = *at + 1;
    size = end - 1 - begin;
    return backslash_ < end ? Unescape(at, begin, size) : at + 1;
  }

  [[gnu::noinline]] Token Unescape(Token at, uint32_t& begin, uint32_t& size) {
    const std::string_view written = text_.substr(begin, size);
    backslash_ = text_.find('\\', begin + size);
    std::string& own = tree_.own_text;
    begin = own.size() - records::Window::kPadding;
    own.resize(own.size() + size);
    auto* out = reinterpret_cast<uint8_t*>(&own[begin]);
    const uint8_t* end = tokenizer_.parse_string(reinterpret_cast<const uint8_t*>(written.begin()), out, false);
    if (end == nullptr) {
      return Fail(at, BadData("the string {} has an escape that stands for no character", Excerpt(written)));
    }
    size = end - out;
    return at + 1;
  }

  std::string_view text_;
  const Tokenizer& tokenizer_;
  Token end_;
  records::Tree& tree_;
  size_t backslash_;  // The next one.
  Status error_;
  size_t error_position_ = 0;
};

// simdjson tells only that the text has a fault.
Status ExplainFault(std::string_view text, simdjson::error_code error, size_t& position) {
  if (const auto utf8 = simdutf::validate_utf8_with_errors(text.begin(), text.size()); utf8.error != simdutf::SUCCESS) {
    position = utf8.count;
    return BadData("the text is not valid UTF-8; give the file's --encoding");
  }
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      in_string = !in_string;
      position = at;
    } else if (text[at] == '\\') {
      at += at + 1 < text.size() && (text[at + 1] == '"' || text[at + 1] == '\\') ? 1 : 0;
    } else if (in_string && (text[at] == '\n' || text[at] == '\r')) {
      break;
    } else if (in_string && static_cast<uint8_t>(text[at]) < ' ') {
      return BadData("this is not valid JSON: a string holds {} without an escape{}", Excerpt(text.substr(at, 1)),
                     text[at] == '\0' ? "; if the file is not in UTF-8, give its --encoding" : "");
    }
  }
  if (in_string) return BadData("this is not valid JSON: a string is not closed before the end of its line");
  return Failure("{}", simdjson::error_message(error));
}

}  // namespace

Status ParseRecords(std::string_view text, const Framing& framing, records::Tree& tree, size_t& position) {
  constexpr size_t kUsualBytes = 2 * records::kPieceBytes;
  thread_local std::unique_ptr<Tokenizer> usual;
  std::unique_ptr<Tokenizer> large;
  std::unique_ptr<Tokenizer>& tokenizer = text.size() <= kUsualBytes ? usual : large;
  auto error = simdjson::SUCCESS;
  if (!tokenizer) {
    error = simdjson::get_active_implementation()->create_dom_parser_implementation(std::max(text.size(), kUsualBytes),
                                                                                    1, tokenizer);
    if (error != simdjson::SUCCESS) return Failure("{}", simdjson::error_message(error));
  }
  error =
      tokenizer->stage1(reinterpret_cast<const uint8_t*>(text.begin()), text.size(), simdjson::stage1_mode::regular);
  if (error == simdjson::EMPTY) {
    position = text.size();
    if (!framing.starts_in_array || framing.may_end_in_array) return Status::OK();
    return BadData("the JSON ends before its array is closed; it may be cut short");
  }
  if (error != simdjson::SUCCESS) return ExplainFault(text, error, position);
  return Parser(text, *tokenizer, tree).Run(framing, position);
}

}  // namespace towline::json
