#include "adf/load/older_forms.h"

#include <string>
#include <utility>

#include "adf/nesting.h"

namespace towline::adf {
namespace {

void Rename(Json* object, std::string_view old_name, const std::string& new_name) {
  if (object == nullptr || FindMember(*object, new_name) != nullptr) return;
  Json* old = FindMember(*object, old_name);
  if (old == nullptr) return;
  Json value = std::move(*old);
  EraseMember(*object, old_name);
  (*object)[new_name] = std::move(value);
}

// From a bare name, or {"name": ...}.
void MakeReference(Json* reference, std::string_view type) {
  if (reference == nullptr) return;
  if (reference->is_string()) *reference = Json{{"name", *reference}};
  if (FindMember(*reference, "name") == nullptr) return;
  Rename(reference, "name", "referenceName");
  reference->emplace("type", type);
}

// "DelimitedTextReadSetting"
void MakeSettingsPlural(Json* side) {
  if (side == nullptr) return;
  for (const char* key : {"storeSettings", "formatSettings"}) {
    Json* settings = FindMember(*side, key);
    Json* type = settings != nullptr ? FindMember(*settings, "type") : nullptr;
    if (type != nullptr && AsText(*type).ends_with("Setting")) *type = AsText(*type) + "s";
  }
}

void RewriteActivity(Json& activity) {
  MakeReference(FindMember(activity, "linkedServiceName"), "LinkedServiceReference");
  for (const char* key : {"inputs", "outputs"}) {
    Json* datasets = FindMember(activity, key);
    if (datasets == nullptr || !datasets->is_array()) continue;
    for (Json& dataset : *datasets) MakeReference(&dataset, "DatasetReference");
  }
  Json* properties = FindMember(activity, "typeProperties");
  if (properties == nullptr) return;
  Rename(properties, "cloudDataMovementUnits", "dataIntegrationUnits");
  Rename(FindMember(*properties, "sink"), "sqlWriterCleanupScript", "preCopyScript");
  for (Json* side : {properties, FindMember(*properties, "source"), FindMember(*properties, "sink")})
    MakeSettingsPlural(side);
  if (Json* staging = FindMember(*properties, "stagingSettings")) {
    MakeReference(FindMember(*staging, "linkedServiceName"), "LinkedServiceReference");
  }
}

}  // namespace

void RewriteOlderForms(Resource& resource) {
  Json& properties = resource.properties;
  if (resource.kind == ResourceKind::kPipeline) {
    // The pipeline is ours to change, and the walk looks for inner lists only after a visit.
    ForEachActivity(Member(properties, "activities"),
                    [](const Json& activity) { RewriteActivity(const_cast<Json&>(activity)); });
  } else if (resource.kind == ResourceKind::kDataset) {
    MakeReference(FindMember(properties, "linkedServiceName"), "LinkedServiceReference");
  } else if (Json* type = FindMember(properties, "type");
             type != nullptr && resource.kind == ResourceKind::kLinkedService) {
    constexpr std::string_view kPrefix = "OnPremises";
    if (AsText(*type).starts_with(kPrefix)) *type = AsText(*type).substr(kPrefix.size());
  }
}

}  // namespace towline::adf
