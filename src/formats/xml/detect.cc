#include "formats/xml/detect.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <list>

namespace towline::xml {
namespace {

// All the elements at one path.
struct Outline {
  std::string_view name;
  bool repeats = false;
  bool has_attributes = false;
  bool has_text = false;
  int64_t count = 0;
  int64_t parent_count = 0;  // When it was last seen.
  std::list<Outline> children;
};

// Returns whether `head` holds the whole of the root.
bool DrawOutline(std::string_view head, Outline& document) {
  constexpr size_t kMostLevels = 32;
  constexpr size_t kMostNames = 64;
  std::vector<Outline*> open = {&document};  // Null for what is past the limits.
  while (const std::optional<Token> token = FirstToken(head)) {
    head.remove_prefix(token->text.size());
    Outline* parent = open.back();
    if (token->kind == Token::Kind::kText && parent != nullptr) parent->has_text |= !IsBlank(token->text);
    if (token->kind == Token::Kind::kStart || token->kind == Token::Kind::kEmpty) {
      Outline* element = nullptr;
      if (parent != nullptr && open.size() <= kMostLevels) {
        const auto known = std::ranges::find(parent->children, token->name(), &Outline::name);
        if (known != parent->children.end()) {
          element = &*known;
          element->repeats |= element->parent_count == parent->count;
        } else if (parent->children.size() < kMostNames) {
          element = &parent->children.emplace_back(token->name());
        }
      }
      if (element != nullptr) {
        ++element->count;
        element->parent_count = parent->count;
        element->has_attributes |= token->HasAttributes();
      }
      open.push_back(element);
    }
    if ((token->kind == Token::Kind::kEnd || token->kind == Token::Kind::kEmpty) && open.size() > 1) {
      open.pop_back();
      if (open.size() == 1) return true;
    }
  }
  return false;
}

void ListRepeated(const Outline& element, const std::string& path, std::vector<std::string>& found) {
  constexpr size_t kMostListed = 8;
  for (const Outline& child : element.children) {
    const std::string own = fmt::format("{}/{}", path, child.name);
    if (!child.repeats) ListRepeated(child, own, found);
    if (child.repeats && found.size() < kMostListed) found.push_back(own);
  }
}

}  // namespace

Result<std::optional<ElementPath>> DetectRecords(std::string_view head, RunContext& context) {
  Outline document;
  const bool whole = DrawOutline(head, document);
  if (document.children.empty()) return std::nullopt;
  const Outline& root = document.children.front();
  if (root.children.empty() && !root.has_attributes && !root.has_text) return std::nullopt;

  const Outline* element = &root;
  ElementPath path{.names = {std::string(root.name)}, .exclusive = true};
  while (!element->repeats && element->children.size() == 1 && !element->has_text &&
         (element == &root || !element->has_attributes)) {
    const Outline& child = element->children.front();
    if (!child.repeats && !child.has_attributes && child.children.empty() && whole) break;
    element = &child;
    path.names.emplace_back(child.name);
  }
  const std::string spelled = fmt::format("/{}", fmt::join(path.names, "/"));
  std::vector<std::string> choices;
  if (!element->repeats) ListRepeated(*element, spelled, choices);
  if (!choices.empty()) {
    return BadData("it is not certain which elements are the records; give --records {}, or {} for one row",
                   fmt::join(choices, " or "), spelled);
  }
  const bool leaves_out = element != &root && root.has_attributes;
  context.Note(fmt::format("each {} is a record{}", spelled,
                           leaves_out ? fmt::format("; the attributes of {} are left out", root.name) : ""));
  return path;
}

}  // namespace towline::xml
