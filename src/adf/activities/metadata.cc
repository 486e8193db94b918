// GetMetadata.
#include <arrow/util/base64.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "adf/activities/data.h"
#include "adf/activities/database.h"
#include "adf/activities/rows.h"
#include "adf/activities/stores.h"
#include "connectors/files/inputs.h"

namespace towline::adf {
namespace {

constexpr std::array<std::string_view, 9> kFields = {
    "exists", "structure", "columnCount", "itemName", "itemType", "childItems", "lastModified", "size", "contentMD5"};
constexpr std::span<const std::string_view> kTableFields(kFields.data(), 3);

// In its usual spelling.
Result<std::string_view> FieldNamed(const std::string& written, DataKind kind) {
  if (SameName(written, "created")) return Failure("stores do not tell when a file was created; ask for lastModified");
  const std::span<const std::string_view> known = kind == DataKind::kTable ? kTableFields : std::span(kFields);
  const auto found = std::ranges::find_if(known, [&](std::string_view field) { return SameName(field, written); });
  if (found == known.end()) return BadUsage("{} is not one of {}", Excerpt(written), fmt::join(known, ", "));
  if (kind == DataKind::kBinary && (*found == "structure" || *found == "columnCount")) {
    return BadUsage("a Binary dataset has no {}", *found);
  }
  return *found;
}

std::string_view TypeOf(const Entry& entry) { return entry.is_folder() ? "Folder" : "File"; }

Result<std::string> Md5Of(const Item& item, bool remote) {
  ARROW_ASSIGN_OR_RAISE(const InputFile input, files::InputOf(item.place, *item.entry, remote));
  ARROW_ASSIGN_OR_RAISE(const auto stream, input.OpenFromStart());
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestInit_ex(digest.get(), EVP_md5(), nullptr) != 1) return Failure("OpenSSL does not allow MD5 here");
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, stream->Read(8 << 20));
    if (bytes->size() == 0) break;
    EVP_DigestUpdate(digest.get(), bytes->data(), bytes->size());
  }
  std::string sum(EVP_MD_CTX_get_size(digest.get()), '\0');
  EVP_DigestFinal_ex(digest.get(), reinterpret_cast<unsigned char*>(sum.data()), nullptr);
  return arrow::util::base64_encode(sum);
}

class Metadata {
 public:
  Metadata(const ActivityCall& call, const DatasetCall& asked)
      : call_(call), dataset_(asked.dataset), settings_(asked.settings), context_(call.stop) {}

  Result<Json> Get() {
    std::vector<std::string_view> fields;
    for (const Json& written : Member(settings_, "fieldList")) {
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), At("fieldList", FieldNamed(AsText(written), dataset_.kind)));
    }
    ARROW_ASSIGN_OR_RAISE(const bool exists, Exists());
    Json output = Json::object();
    if (std::ranges::contains(fields, "exists")) output["exists"] = exists;
    if (!exists) {
      if (!output.empty()) return output;
      return Failure(
          "{} does not exist; add \"exists\" to fieldList to allow that",
          dataset_.kind == DataKind::kTable ? "table " + dataset_.table : item_.place.store->UrlOf(item_.place.key));
    }
    for (const std::string_view field : fields) {
      if (field == "exists") continue;
      ARROW_ASSIGN_OR_RAISE(output[field], At(field, ValueOf(field)));
    }
    return output;
  }

 private:
  Result<bool> Exists() {
    if (dataset_.kind == DataKind::kTable) return TableExists(dataset_.service, dataset_.table, call_);
    ARROW_ASSIGN_OR_RAISE(lease_, call_.services.budget().Take(1, call_.stop));
    ARROW_ASSIGN_OR_RAISE(item_, FindItem(dataset_, context_));
    return item_.entry.has_value();
  }

  Result<Json> ValueOf(std::string_view field) {
    if (field == "structure" || field == "columnCount") {
      ARROW_RETURN_NOT_OK(ReadStructure());
      return field == "structure" ? structure_ : Json(structure_.size());
    }
    const Entry& entry = *item_.entry;
    if (field == "itemName") return Json(NameOfKey(dataset_.folder + dataset_.file));
    if (field == "itemType") return Json(TypeOf(entry));
    if (field == "lastModified") {
      const std::chrono::sys_time<std::chrono::nanoseconds> time{std::chrono::nanoseconds(entry.modified_ns)};
      if (entry.modified_ns == 0) return Json();
      return Json(fmt::format("{:%FT%T}Z", std::chrono::floor<std::chrono::seconds>(time)));
    }
    if (entry.is_folder() != (field == "childItems")) {
      return Failure("{} is a {}, which has none", item_.place.store->UrlOf(entry.key), LowerName(TypeOf(entry)));
    }
    if (field == "childItems") return Children();
    if (field == "size") return entry.bytes < 0 ? Json() : Json(entry.bytes);
    ARROW_ASSIGN_OR_RAISE(const std::string md5, Md5Of(item_, !files::IsLocal(dataset_.service.location)));
    return Json(md5);
  }

  Result<Json> Children() const {
    ARROW_ASSIGN_OR_RAISE(const SourceSpec spec, SourceOf(dataset_, settings_, call_));
    const std::optional<int64_t>& from = spec.filter.modified_from_ns;
    const std::optional<int64_t>& until = spec.filter.modified_until_ns;
    ARROW_ASSIGN_OR_RAISE(const std::vector<Entry> children, ChildrenOf(item_));
    Json items = Json::array();
    for (const Entry& child : children) {
      if ((from || until) && child.is_folder()) continue;
      if ((from && child.modified_ns < *from) || (until && child.modified_ns >= *until)) continue;
      items.push_back({{"name", NameOfKey(child.key)}, {"type", TypeOf(child)}});
    }
    return items;
  }

  Status ReadStructure() {
    if (!structure_.is_null()) return Status::OK();
    if (!lease_) {
      ARROW_ASSIGN_OR_RAISE(lease_, call_.services.budget().Take(1, call_.stop));
    }
    ARROW_ASSIGN_OR_RAISE(SourceSpec spec, SourceOf(dataset_, settings_, call_));
    spec.limit = 0;
    ARROW_ASSIGN_OR_RAISE(const RowsInMemory rows, ReadRows(spec, call_.stop));
    structure_ = Json::array();
    for (const auto& field : rows.schema->fields()) {
      structure_.push_back({{"name", field->name()}, {"type", InterimTypeOf(*field->type())}});
    }
    return Status::OK();
  }

  const ActivityCall& call_;
  const Dataset& dataset_;
  const Json& settings_;
  RunContext context_;
  Budget::Lease lease_;
  Item item_;
  Json structure_;
};

Result<Json> GetMetadata(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const DatasetCall asked, ResolveDatasetCall(call));
  return Metadata(call, asked).Get();
}

}  // namespace

ActivityResult RunGetMetadata(const ActivityCall& call) { return ResultOf(GetMetadata(call)); }

void CheckGetMetadata(const Json& activity, Checker& checker) {
  const std::optional<CheckedDataset> dataset = CheckDatasetOf(activity, checker);
  const Json& fields = Member(activity, {"typeProperties", "fieldList"});
  if (!dataset || !fields.is_array()) return;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (HoldsExpression(fields[i])) continue;
    const Status known = FieldNamed(AsText(fields[i]), dataset->kind).status();
    if (known.ok()) continue;
    const std::string path = fmt::format("typeProperties.fieldList[{}]", i);
    if (FaultOf(known) == Fault::kUsage) {
      checker.Invalid(path, known.message());
    } else {
      checker.Unsupported(path, known.message());
    }
  }
}

}  // namespace towline::adf
