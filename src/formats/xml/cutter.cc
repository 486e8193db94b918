#include "formats/xml/cutter.h"

#include <simdutf.h>

#include <algorithm>

#include "formats/records/source.h"

namespace towline::xml {
namespace {

using TokenKind = Token::Kind;

// A repeated element takes two levels of a Tree.
constexpr size_t kMostElementDepth = records::kMostDepth / 2;

Status TooDeep() { return BadData("elements are nested more than {} deep", kMostElementDepth); }

}  // namespace

Status Elements::Parse(pugi::xml_document& document, unsigned options) const {
  const simdutf::result utf8 = simdutf::validate_utf8_with_errors(text.data(), text.size());
  // pugixml would take a NUL for the end.
  if (const size_t fault = utf8.error != simdutf::SUCCESS ? utf8.count : text.find('\0'); fault != std::string::npos) {
    return BadData("{}: the text is not valid UTF-8; give the file's --encoding", Place(fault));
  }
  options |=
      pugi::parse_fragment | pugi::parse_cdata | pugi::parse_ws_pcdata | pugi::parse_eol | pugi::parse_wconv_attribute;
  const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size(), options, pugi::encoding_utf8);
  if (parsed) return Status::OK();
  return BadData("{}: this is not valid XML ({})", Place(parsed.offset), parsed.description());
}

// Unset at the end of the input. It may move the window's text.
Result<std::optional<Token>> ElementCutter::TokenAt(size_t position) {
  while (true) {
    if (const auto token = FirstToken(window_.text().substr(position))) return token;
    if (window_.text().size() > records::kMostRecordBytes) {
      return BadData("{}: the element is not closed within {} MiB; if it holds the rows, name theirs with --records",
                     Line(), records::kMostRecordBytes >> 20);
    }
    ARROW_ASSIGN_OR_RAISE(const bool more, window_.Extend());
    if (!more) return std::nullopt;
  }
}

Result<size_t> ElementCutter::ElementSize(size_t start_tag_size) {
  size_t size = start_tag_size;
  for (size_t depth = 1; depth > 0;) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Token> token, TokenAt(size));
    if (!token)
      return BadData("{}: the element {} is never closed; the file may be cut short", Line(), Excerpt(open_.back()));
    if (token->kind == TokenKind::kStart && ++depth > kMostElementDepth) return At(Line(), TooDeep());
    if (token->kind == TokenKind::kEnd) --depth;
    size += token->text.size();
  }
  return size;
}

// Whether the innermost open elements are the path's first `count`.
bool ElementCutter::EndsWithSteps(size_t count) const {
  if (count > path_.names.size() || (path_.from_root ? open_.size() != count : open_.size() < count)) return false;
  return std::ranges::equal(
      std::span(open_).last(count), std::span(path_.names).first(count),
      [](std::string_view name, std::string_view step) { return name == step || LocalName(name) == step; });
}

// A start tag's name is in `open_` already.
Status ElementCutter::TakeOutside(const Token& token) {
  const auto outside = [](std::string_view what) {
    return BadData("{} is outside the elements that were taken for the records; name them with --records",
                   Excerpt(what));
  };
  switch (token.kind) {
    case TokenKind::kStart:
    case TokenKind::kEmpty:
      if (open_.size() > kMostElementDepth) return TooDeep();
      if (path_.exclusive && (!EndsWithSteps(open_.size()) || (open_.size() > 1 && token.HasAttributes()))) {
        return outside(token.text);
      }
      if (token.kind == TokenKind::kEmpty) open_.pop_back();
      break;
    case TokenKind::kEnd:
      if (open_.empty() || open_.back() != token.name()) {
        return BadData("this is not valid XML: {} has no start tag", Excerpt(token.text));
      }
      open_.pop_back();
      break;
    case TokenKind::kText:
      if (IsBlank(token.text) || (in_doctype_ && !has_root_)) break;
      if (open_.empty()) return BadData("this is not valid XML: {} is in no element", Excerpt(token.text));
      if (path_.exclusive) return outside(token.text);
      break;
    case TokenKind::kDeclaration:
      if (has_root_) return BadData("this is not valid XML: {} comes after the first element", Excerpt(token.text));
      in_doctype_ = true;
      has_attribute_defaults_ |=
          token.name() == "!ATTLIST" && token.text.find_first_of("\"'") != std::string_view::npos;
      if (token.name() == "!ENTITY") return entities_.Declare(token.text);
      break;
    case TokenKind::kRemark:
      break;
  }
  return Status::OK();
}

Result<std::optional<Elements>> ElementCutter::Next() {
  Elements elements;
  while (elements.text.size() < records::kPieceBytes) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Token> token, TokenAt(0));
    if (!token) {
      if (has_root_ && open_.empty() && window_.text().empty()) break;
      return BadData("{}: the XML ends {}; the file may be cut short", Line(),
                     has_root_ ? "before all of it is closed" : "before its first element");
    }
    size_t size = token->text.size();
    bool wanted = false;
    if (token->kind == TokenKind::kStart || token->kind == TokenKind::kEmpty) {
      has_root_ = true;
      root_has_elements_ |= !open_.empty();
      open_.emplace_back(token->name());
      wanted = EndsWithSteps(path_.names.size());
    }
    if (!wanted) {
      ARROW_RETURN_NOT_OK(At(Line(), TakeOutside(*token)));
    } else if (token->kind == TokenKind::kStart) {
      ARROW_ASSIGN_OR_RAISE(size, ElementSize(size));
    }
    const std::string_view text = window_.text().substr(0, size);
    const int64_t lines = std::ranges::count(text, '\n');
    if (wanted) {
      if (elements.text.empty()) elements.first_line = line_;
      elements.text += text;
      open_.pop_back();
    } else if (!elements.text.empty()) {
      elements.text.append(lines, '\n');
    }
    line_ += lines;
    window_.Drop(size);
  }
  if (elements.text.empty()) return std::nullopt;
  return elements;
}

}  // namespace towline::xml
