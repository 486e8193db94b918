#include <arrow/util/string.h>

#include "formats/records/path.h"
#include "formats/records/source.h"
#include "formats/xml/convert.h"
#include "formats/xml/detect.h"
#include "formats/xml/xml.h"

namespace towline {
namespace xml {
namespace {

class XmlPiece final : public records::Piece {
 public:
  XmlPiece(Elements elements, const Entities& entities) : elements_(std::move(elements)), entities_(entities) {}

  int64_t bytes() const override { return std::ssize(elements_.text); }
  Status Parse(records::Tree& tree) const override { return ElementsToTree(elements_, entities_, tree); }
  std::string Place(uint32_t position) const override { return elements_.Place(position); }

 private:
  Elements elements_;
  const Entities& entities_;
};

// Empty for Unicode: if the declaration can be read at all, the text is in UTF-8 by now.
std::string DeclaredEncoding(std::string_view head) {
  const std::optional<Token> first = FirstToken(head);
  if (!first || first->name() != "?xml" || !first->text.contains("encoding")) return "";
  std::string_view rest = first->text.substr(first->text.find("encoding"));
  const std::string name = arrow::internal::AsciiToLower(TakeQuoted(rest).value_or(""));
  return name.starts_with("utf") ? "" : name;
}

class XmlStream final : public records::PieceStream {
 public:
  explicit XmlStream(RunContext& context) : context_(context) {}

  // Sets `path` where it is unset and the file tells it.
  Status Open(const InputFile& file, const FileOptions& options, std::optional<ElementPath>& path) {
    constexpr size_t kHeadBytes = 1 << 20;
    ARROW_ASSIGN_OR_RAISE(auto text, records::FileText::Open(file, options, bytes_read_));
    records::Window window(std::move(text));
    ARROW_RETURN_NOT_OK(window.Extend());
    if (const std::string encoding = DeclaredEncoding(window.text()); !encoding.empty() && options.encoding.empty()) {
      if (!window.Transcode(encoding, file.path).ok()) {
        return BadData("the encoding that it declares, {}, is not known; give its --encoding", Excerpt(encoding));
      }
    }
    ARROW_RETURN_NOT_OK(window.ExtendTo(kHeadBytes));
    if (window.text().substr(0, 2).contains('\0'))
      return BadData("the text is not valid UTF-8; give the file's --encoding");
    if (!path) {
      ARROW_ASSIGN_OR_RAISE(path, DetectRecords(window.text(), context_));
    }
    // No element has an empty name.
    cutter_.emplace(std::move(window), path.value_or(ElementPath{.names = {""}}));
    records_ = options.records;
    return Status::OK();
  }

  Result<std::unique_ptr<records::Piece>> Next() override {
    ARROW_ASSIGN_OR_RAISE(std::optional<Elements> elements, cutter_->Next());
    if (cutter_->has_attribute_defaults())
      context_.Note("the default values that a DOCTYPE gives to attributes are not filled in");
    has_records_ |= elements.has_value();
    if (elements) return std::make_unique<XmlPiece>(*std::move(elements), cutter_->entities());
    if (has_records_ || !cutter_->root_has_elements()) return nullptr;
    if (records_.empty()) return BadData("no records were found; name their element with --records");
    return BadData("--records: there is no element at {}; leave the option out to see which there are",
                   Excerpt(records_));
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  RunContext& context_;
  int64_t bytes_read_ = 0;
  std::optional<ElementCutter> cutter_;
  std::string records_;
  bool has_records_ = false;
};

class XmlFormat final : public records::RecordFormat {
 public:
  XmlFormat(FileOptions options, std::optional<ElementPath> path, RunContext& context)
      : options_(std::move(options)), path_(std::move(path)), context_(context) {}

  records::Dialect dialect() const override { return records::Dialect::kXml; }

  Result<std::unique_ptr<records::PieceStream>> Open(const InputFile& file) override {
    auto stream = std::make_unique<XmlStream>(context_);
    std::optional<ElementPath> path = path_;
    ARROW_RETURN_NOT_OK(stream->Open(file, options_, path));
    if (path && !path_) path_ = std::move(path);
    return stream;
  }

 private:
  FileOptions options_;
  std::optional<ElementPath> path_;
  RunContext& context_;
};

Result<std::optional<ElementPath>> ParseElementPath(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const bool anywhere = text.starts_with("//");
  ElementPath path{.from_root = !anywhere && (text.starts_with('/') || text.starts_with('$'))};
  ARROW_ASSIGN_OR_RAISE(const records::Path steps, ParsePath(text.substr(anywhere ? 2 : 0), records::Dialect::kXml));
  for (const records::Step& step : steps) {
    if (step.key) path.names.push_back(*step.key);
  }
  if (path.names.empty() || std::ranges::any_of(steps, [](const auto& step) { return step.index.has_value(); })) {
    return BadUsage("{} does not name elements, as item and /rss/channel/item do", Excerpt(text));
  }
  return path;
}

}  // namespace
}  // namespace xml

Result<std::unique_ptr<Source>> OpenXmlSource(ReadRequest request, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(auto path, At("--records", xml::ParseElementPath(request.options.records)));
  auto format = std::make_unique<xml::XmlFormat>(request.options, std::move(path), context);
  return OpenRecordSource(std::move(request), std::move(format), context);
}

}  // namespace towline
