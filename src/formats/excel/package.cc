#include "formats/excel/package.h"

#include <arrow/util/string.h>

#include "formats/spool.h"

namespace towline::excel {
namespace {

Result<std::unique_ptr<ByteStream>> OpenEntry(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                              const std::string& part) {
  ARROW_ASSIGN_OR_RAISE(auto zip, ArchiveReader::OpenZip(std::move(file), "an .xlsx workbook"));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<ArchiveEntry> entry, zip->Next());
    if (!entry) return BadData("it is not a whole .xlsx workbook: the part {} is missing", Excerpt(part));
    if (arrow::internal::AsciiEqualsCaseInsensitive(entry->name, part)) return zip;
  }
}

}  // namespace

Status PartElements::ForEach(const xml::Elements& elements, const std::function<void(pugi::xml_node)>& visit) const {
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(At(part_, elements.Parse(document, pugi::parse_escapes)));
  for (const pugi::xml_node node : document.children()) {
    if (node.type() == pugi::node_element) visit(node);
  }
  return Status::OK();
}

Result<Package> Package::Open(InputFile file) {
  Package package;
  ARROW_RETURN_NOT_OK(SpoolPipe(file, RunContext()));
  ARROW_ASSIGN_OR_RAISE(package.file_, file.open());
  ARROW_ASSIGN_OR_RAISE(package.bytes_, package.file_->GetSize());
  constexpr std::string_view kCompoundFile = "\xD0\xCF\x11\xE0";
  ARROW_ASSIGN_OR_RAISE(const auto start, package.file_->ReadAt(0, kCompoundFile.size(), /*allow_short_read=*/true));
  if (std::string_view(*start) == kCompoundFile) {
    return BadData("it is in the old .xls format, or has a password; save it as .xlsx without one");
  }
  return package;
}

Result<std::unique_ptr<PartElements>> Package::Read(const std::string& part, std::vector<std::string> path) const {
  ARROW_ASSIGN_OR_RAISE(auto bytes, OpenEntry(file_, part));
  records::Window window(std::move(bytes));
  ARROW_RETURN_NOT_OK(window.Extend());
  if (window.text().starts_with(records::kByteOrderMark)) window.Drop(records::kByteOrderMark.size());
  return std::make_unique<PartElements>(part, xml::ElementCutter(std::move(window), {std::move(path)}));
}

Status Package::ForEach(const std::string& part, std::vector<std::string> path,
                        const std::function<void(pugi::xml_node)>& visit) const {
  ARROW_ASSIGN_OR_RAISE(const auto elements, Read(part, std::move(path)));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto some, elements->Next());
    if (!some) return Status::OK();
    ARROW_RETURN_NOT_OK(elements->ForEach(*some, visit));
  }
}

}  // namespace towline::excel
