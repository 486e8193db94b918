#include "adf/load/documents.h"

#include <string>
#include <utility>

#include "adf/load/arm.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;

// What the definition itself shows counts first: triggers do get saved among pipelines.
std::optional<ResourceKind> KindOf(const Json& document, std::optional<ResourceKind> by_folder) {
  const std::string resource_type = AsText(Member(document, "type"));
  if (resource_type.contains('/')) return KindNamed(resource_type.substr(resource_type.rfind('/') + 1));
  const Json& properties = Member(document, "properties");
  const std::string type = LowerName(AsText(Member(properties, "type")));
  if (FindMember(properties, "activities") != nullptr) return ResourceKind::kPipeline;
  if (type.ends_with("trigger")) return ResourceKind::kTrigger;
  if (by_folder) return by_folder;
  if (type.ends_with("dataflow") || type == "flowlet") return ResourceKind::kDataFlow;
  if (FindMember(properties, "linkedServiceName") != nullptr) return ResourceKind::kDataset;
  if (type == "managedidentity" || type == "serviceprincipal") return ResourceKind::kCredential;
  const bool runtime = type == "managed" || type == "selfhosted";
  if (type.empty() || runtime || FindMember(properties, "typeProperties") == nullptr) return std::nullopt;
  return ResourceKind::kLinkedService;
}

// Fabric keeps a pipeline as NAME.DataPipeline/pipeline-content.json.
std::string NameFromPath(const fs::path& file) {
  const bool fabric = file.parent_path().extension() == ".DataPipeline";
  return (fabric ? file.parent_path() : file).stem().string();
}

void AddDefinition(Json& document, const fs::path& file, const std::string& path, std::optional<ResourceKind> by_folder,
                   Factory& factory) {
  const std::optional<ResourceKind> kind = KindOf(document, by_folder);
  const std::string name = AsText(Member(document, "name"));
  if (!kind) {
    const Json& globals = Member(document, {"properties", "globalParameters"});
    if (!globals.is_object() && !SameName(file.parent_path().filename().string(), "factory")) return;
    if (!name.empty()) factory.name = name;
    AddGlobalParameters(globals, factory);
    return;
  }
  Resource& resource = factory.resources.emplace_back(*kind, name.empty() ? NameFromPath(file) : name, file.string(),
                                                      path + ".properties");
  if (Json* properties = FindMember(document, "properties")) resource.properties = std::move(*properties);
}

}  // namespace

std::optional<ResourceKind> KindNamed(std::string_view name) {
  std::string word = LowerName(name);
  std::erase_if(word, [](char c) { return c == '_' || c == '-' || c == ' '; });
  if (word.ends_with('s')) word.pop_back();
  if (word == "pipeline" || word == "datapipeline" || word.ends_with(".datapipeline")) return ResourceKind::kPipeline;
  if (word == "dataset") return ResourceKind::kDataset;
  if (word == "linkedservice") return ResourceKind::kLinkedService;
  if (word == "trigger") return ResourceKind::kTrigger;
  if (word == "dataflow") return ResourceKind::kDataFlow;
  if (word == "credential") return ResourceKind::kCredential;
  return std::nullopt;
}

Status ReadDocument(const fs::path& file, std::optional<ResourceKind> kind, Factory& factory) {
  ARROW_ASSIGN_OR_RAISE(Json document, ReadJsonFile(file.string()));
  if (Member(document, "resources").is_array()) return ReadArmTemplate(document, file, factory);
  if (!document.is_array()) {
    AddDefinition(document, file, "$", kind, factory);
    return Status::OK();
  }
  for (size_t i = 0; i < document.size(); ++i) AddDefinition(document[i], file, fmt::format("$[{}]", i), kind, factory);
  return Status::OK();
}

void AddGlobalParameters(const Json& declared, Factory& factory) {
  if (!declared.is_object()) return;
  for (const auto& [name, declaration] : declared.items()) {
    const Json* value = FindMember(declaration, "value");
    if (value == nullptr) continue;
    // A value of another type can be written as a string.
    const bool spelled = value->is_string() && !LowerName(AsText(Member(declaration, "type"))).ends_with("string") &&
                         FindMember(declaration, "type") != nullptr;
    factory.global_parameters[name] = spelled ? ParseJson(AsText(*value)).ValueOr(*value) : *value;
  }
}

}  // namespace towline::adf
