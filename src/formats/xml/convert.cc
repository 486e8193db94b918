#include "formats/xml/convert.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace towline::xml {
namespace {

using records::Kind;

bool IsNilMark(pugi::xml_attribute attribute) { return std::string_view(attribute.name()).ends_with(":nil"); }
bool HoldsData(pugi::xml_attribute attribute) { return !DeclaresNamespace(attribute.name()) && !IsNilMark(attribute); }

class Converter {
 public:
  Converter(const Entities& entities, records::Tree& tree, int64_t budget)
      : entities_(entities), tree_(tree), budget_(budget) {}

  // A record is always an object.
  Status AddElement(pugi::xml_node element, std::string_view key, bool record) {
    bool has_attributes = false;
    bool nil = false;
    for (const pugi::xml_attribute attribute : element.attributes()) {
      has_attributes |= HoldsData(attribute);
      nil |= IsNilMark(attribute) && attribute.as_bool();
    }
    bool has_elements = false;
    bool has_text = false;
    for (const pugi::xml_node child : element.children()) {
      has_elements |= child.type() == pugi::node_element;
      has_text |= !IsBlank(child.value());
    }
    if (!has_attributes && !has_elements && !record) {
      if (!nil || has_text) return AddText(element, key);
      tree_.AddScalar(key, Kind::kNull, "");
      return Status::OK();
    }

    const size_t object = tree_.Open(key, Kind::kObject);
    for (const pugi::xml_attribute attribute : element.attributes()) {
      if (!HoldsData(attribute)) continue;
      const std::string_view name = tree_.Keep(text_.assign("@").append(attribute.name()));
      ARROW_RETURN_NOT_OK(Expand(attribute.value()));
      AddScalar(name);
    }
    if (has_text) {
      ARROW_RETURN_NOT_OK(has_elements ? AddMarkup(element) : AddText(element, records::kTextKey));
    } else {
      ARROW_RETURN_NOT_OK(AddChildren(element));
    }
    tree_.Close(object);
    return Status::OK();
  }

 private:
  struct Child {
    std::string_view name;
    size_t rank;  // The position of the first child with this name.
    pugi::xml_node node;
  };

  Status Expand(std::string_view text) {
    text_.clear();
    return entities_.Expand(text, text_, budget_);
  }

  void AddScalar(std::string_view key) { tree_.AddScalar(key, IsBlank(text_) ? Kind::kBlank : Kind::kString, text_); }

  Status AddText(pugi::xml_node element, std::string_view key) {
    text_.clear();
    for (const pugi::xml_node child : element.children()) {
      if (child.type() == pugi::node_cdata) {
        text_ += child.value();
      } else {
        ARROW_RETURN_NOT_OK(entities_.Expand(child.value(), text_, budget_));
      }
    }
    AddScalar(key);
    return Status::OK();
  }

  Status ExpandInside(pugi::xml_node element) {
    for (pugi::xml_node child : element.children()) {
      for (pugi::xml_attribute attribute : child.attributes()) {
        ARROW_RETURN_NOT_OK(Expand(attribute.value()));
        attribute.set_value(text_.c_str());
      }
      if (child.type() == pugi::node_pcdata) {
        ARROW_RETURN_NOT_OK(Expand(child.value()));
        child.set_value(text_.c_str());
      }
      ARROW_RETURN_NOT_OK(ExpandInside(child));
    }
    return Status::OK();
  }

  // Text with elements in it would lose its order as fields.
  Status AddMarkup(pugi::xml_node element) {
    struct Writer final : pugi::xml_writer {
      std::string text;
      void write(const void* data, size_t size) override { text.append(static_cast<const char*>(data), size); }
    } writer;
    ARROW_RETURN_NOT_OK(ExpandInside(element));
    for (const pugi::xml_node child : element.children())
      child.print(writer, "", pugi::format_raw, pugi::encoding_utf8);
    tree_.AddScalar(records::kTextKey, Kind::kString, writer.text);
    return Status::OK();
  }

  Status AddChildren(pugi::xml_node element) {
    std::vector<Child> children;
    for (const pugi::xml_node child : element.children()) {
      if (child.type() == pugi::node_element) children.emplace_back(tree_.Keep(child.name()), children.size(), child);
    }
    // Kept names that are equal have one address.
    std::ranges::sort(children, {}, [](const Child& child) { return std::pair(child.name.begin(), child.rank); });
    for (size_t i = 1; i < children.size(); ++i) {
      if (children[i].name.begin() == children[i - 1].name.begin()) children[i].rank = children[i - 1].rank;
    }
    std::ranges::stable_sort(children, {}, &Child::rank);
    for (const auto same :
         std::views::chunk_by(children, [](const Child& a, const Child& b) { return a.rank == b.rank; })) {
      const std::string_view name = same.front().name;
      const size_t array = same.size() > 1 ? tree_.Open(name, Kind::kArray) : 0;
      for (const Child& child : same) ARROW_RETURN_NOT_OK(AddElement(child.node, name, false));
      if (same.size() > 1) tree_.Close(array);
    }
    return Status::OK();
  }

  const Entities& entities_;
  records::Tree& tree_;
  int64_t budget_;
  std::string text_;
};

}  // namespace

Status ElementsToTree(const Elements& elements, const Entities& entities, records::Tree& tree) {
  constexpr int64_t kMostEntityBytes = 32 << 20;
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(elements.Parse(document));
  Converter converter(entities, tree, kMostEntityBytes);
  for (const pugi::xml_node element : document.children()) {
    if (element.type() != pugi::node_element) continue;
    const auto position = static_cast<uint32_t>(element.offset_debug());
    tree.records.push_back({static_cast<uint32_t>(tree.values.size()), position});
    if (const Status status = converter.AddElement(element, "", true); !status.ok())
      return At(elements.Place(position), status);
  }
  tree.Seal();
  return Status::OK();
}

}  // namespace towline::xml
