// A workbook's file: a zip archive of XML parts.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "formats/format.h"
#include "formats/xml/cutter.h"

namespace towline::excel {

// The elements at one path in a part, some at a time.
class PartElements {
 public:
  PartElements(std::string part, xml::ElementCutter cutter) : part_(std::move(part)), cutter_(std::move(cutter)) {}

  // Unset at the end.
  Result<std::optional<xml::Elements>> Next() { return At(part_, cutter_.Next()); }

  // Any thread may call it.
  Status ForEach(const xml::Elements& elements, const std::function<void(pugi::xml_node)>& visit) const;

 private:
  std::string part_;
  xml::ElementCutter cutter_;
};

class Package {
 public:
  // A pipe is spooled to disk, as the archive's index is at its end.
  static Result<Package> Open(InputFile file);

  int64_t bytes() const { return bytes_; }

  Result<std::unique_ptr<PartElements>> Read(const std::string& part, std::vector<std::string> path) const;
  Status ForEach(const std::string& part, std::vector<std::string> path,
                 const std::function<void(pugi::xml_node)>& visit) const;

 private:
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t bytes_ = 0;
};

// Some programs put a prefix before every name.
inline bool IsNamed(pugi::xml_node element, std::string_view name) { return xml::LocalName(element.name()) == name; }

inline pugi::xml_node ChildNamed(pugi::xml_node element, std::string_view name) {
  return element.find_child([&](pugi::xml_node child) { return IsNamed(child, name); });
}

}  // namespace towline::excel
