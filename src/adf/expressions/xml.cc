#include "adf/expressions/xml.h"

#include <cmath>
#include <pugixml.hpp>
#include <sstream>
#include <string>
#include <utility>

#include "adf/expressions/functions.h"

namespace towline::adf {
namespace {

constexpr std::string_view kXmlType = "application/xml;charset=utf-8";
constexpr int kMaxDepth = 200;

Status Parse(std::string_view text, pugi::xml_document& document) {
  const pugi::xml_parse_result parsed = document.load_buffer(
      text.data(), text.size(), pugi::parse_default | pugi::parse_declaration, pugi::encoding_utf8);
  if (!parsed) return BadData("not XML: {} at byte {}", LowerName(parsed.description()), parsed.offset);
  return Status::OK();
}

Json XmlValue(const pugi::xml_node& node) {
  std::ostringstream text;
  node.print(text, "", pugi::format_raw);
  return Content(kXmlType, text.view());
}

bool IsName(std::string_view name) {
  return !name.empty() && name.find_first_of(" \t\r\n<>&\"'=/!?") == std::string_view::npos &&
         !std::string_view("-.0123456789").contains(name[0]);
}

Status AppendMember(pugi::xml_node parent, const std::string& name, const Json& value) {
  const bool attribute = name.starts_with('@');
  if (name == "#text" || name == "#cdata-section") {
    parent.append_child(name == "#text" ? pugi::node_pcdata : pugi::node_cdata).set_value(AsText(value).c_str());
  } else if (name != "?xml" && !IsName(name.substr(attribute ? 1 : 0))) {
    return BadData("{} cannot be a name in XML", Excerpt(name));
  } else if (attribute) {
    parent.append_attribute(name.c_str() + 1).set_value(AsText(value).c_str());
  } else if (value.is_array()) {
    for (const Json& item : value) ARROW_RETURN_NOT_OK(AppendMember(parent, name, item));
  } else {
    pugi::xml_node element =
        name == "?xml" ? parent.append_child(pugi::node_declaration) : parent.append_child(name.c_str());
    if (value.is_object()) {
      for (const auto& [key, member] : value.items()) ARROW_RETURN_NOT_OK(AppendMember(element, key, member));
    } else if (!value.is_null()) {
      element.text().set((value.is_boolean() ? JsonText(value) : AsText(value)).c_str());
    }
  }
  return Status::OK();
}

Result<Json> NodeToJson(const pugi::xml_node& node, int depth) {
  if (depth > kMaxDepth) return BadData("XML is nested more than {} deep", kMaxDepth);
  if (node.type() == pugi::node_pcdata || node.type() == pugi::node_cdata) return Json(node.value());
  Json members;
  for (const pugi::xml_attribute& attribute : node.attributes())
    members[std::string("@") + attribute.name()] = attribute.value();
  for (const pugi::xml_node& child : node.children()) {
    const std::string name = child.type() == pugi::node_pcdata        ? "#text"
                             : child.type() == pugi::node_cdata       ? "#cdata-section"
                             : child.type() == pugi::node_declaration ? "?xml"
                                                                      : child.name();
    ARROW_ASSIGN_OR_RAISE(Json value, NodeToJson(child, depth + 1));
    if (!members.contains(name)) {
      members[name] = std::move(value);
      continue;
    }
    Json& repeated = members[name];
    if (!repeated.is_array()) repeated = Json::array_t(1, repeated);
    repeated.push_back(std::move(value));
  }
  if (members.size() == 1 && members.contains("#text")) return members["#text"];
  return members;
}

}  // namespace

bool IsXmlValue(const Json& value) { return AsText(Member(value, "$content-type")).contains("xml"); }

Result<Json> XmlFromText(std::string_view text) {
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(Parse(text, document));
  return Content(kXmlType, text);
}

Result<Json> XmlFromJson(const Json& object) {
  pugi::xml_document document;
  for (const auto& [name, value] : object.items()) ARROW_RETURN_NOT_OK(AppendMember(document, name, value));
  const pugi::xml_node root = document.document_element();
  if (!root || root.next_sibling())
    return BadData("the object must have one property, not an array, to be the root element");
  return XmlValue(document);
}

Result<Json> XmlToJson(std::string_view text) {
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(Parse(text, document));
  return NodeToJson(document, 0);
}

Result<Json> XPath(std::string_view text, std::string_view path) {
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(Parse(text, document));
  try {
    const pugi::xpath_query query(std::string(path).c_str());
    if (query.return_type() == pugi::xpath_type_boolean) return Json(query.evaluate_boolean(document));
    if (query.return_type() == pugi::xpath_type_string) return Json(query.evaluate_string(document));
    if (query.return_type() == pugi::xpath_type_number) {
      const double number = query.evaluate_number(document);
      if (!std::isfinite(number)) return BadData("the result is not a number");
      return number == std::trunc(number) && std::abs(number) < 1e15 ? Json(static_cast<int64_t>(number))
                                                                     : Json(number);
    }
    pugi::xpath_node_set nodes = query.evaluate_node_set(document);
    nodes.sort();
    Json values = Json::array();
    for (const pugi::xpath_node& found : nodes) {
      const bool markup = found.node().type() == pugi::node_element || found.node().type() == pugi::node_document;
      values.push_back(markup ? XmlValue(found.node())
                              : Json(found.attribute() ? found.attribute().value() : found.node().value()));
    }
    return values;
  } catch (const pugi::xpath_exception& error) {
    return BadData("{} is not an XPath: {}", Excerpt(path), LowerName(error.what()));
  }
}

}  // namespace towline::adf
