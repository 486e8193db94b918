// Takes the elements at one path out of a document of any size.
#pragma once

#include <optional>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "formats/records/window.h"
#include "formats/xml/entities.h"
#include "formats/xml/tokens.h"

namespace towline::xml {

struct ElementPath {
  std::vector<std::string> names;  // One without a prefix matches any prefix.
  bool from_root = true;           // Else it may start at any depth.
  bool exclusive = false;          // Data anywhere else in the document is an error.
};

// Whole elements, with the line ends that stood between them.
struct Elements {
  std::string text;
  int64_t first_line = 1;

  // `options` are pugixml's, to which those that keep all text as it is are added.
  Status Parse(pugi::xml_document& document, unsigned options = 0) const;

  std::string Place(size_t position) const { return records::LineAt(text, position, first_line); }
};

// Its errors name the line.
class ElementCutter {
 public:
  ElementCutter(records::Window window, ElementPath path) : window_(std::move(window)), path_(std::move(path)) {}

  // About records::kPieceBytes of them. Unset at the end.
  Result<std::optional<Elements>> Next();

  // Final once there has been an element.
  const Entities& entities() const { return entities_; }
  bool has_attribute_defaults() const { return has_attribute_defaults_; }

  // Whether the root has had any element in it.
  bool root_has_elements() const { return root_has_elements_; }

 private:
  Result<std::optional<Token>> TokenAt(size_t position);
  Result<size_t> ElementSize(size_t start_tag_size);
  Status TakeOutside(const Token& token);
  bool EndsWithSteps(size_t count) const;
  std::string Line() const { return fmt::format("line {}", line_); }

  records::Window window_;
  ElementPath path_;
  int64_t line_ = 1;
  std::vector<std::string> open_;
  Entities entities_;
  bool in_doctype_ = false;
  bool has_root_ = false;
  bool root_has_elements_ = false;
  bool has_attribute_defaults_ = false;
};

}  // namespace towline::xml
