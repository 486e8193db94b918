#include "adf/load/arm.h"

#include <cctype>
#include <string>
#include <utility>

#include "adf/expressions/functions.h"
#include "adf/load/arm_expressions.h"
#include "adf/load/documents.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;

std::string Letters(const fs::path& file) {
  std::string letters = LowerName(file.filename().string());
  std::erase_if(letters, [](unsigned char c) { return std::isalnum(c) == 0; });
  return letters;
}

// Its name is the template's with "parameters" somewhere in it: ARMTemplateParametersForFactory.json,
// x.parameters.json.
Result<Json> GivenParameters(const fs::path& file) {
  constexpr std::string_view kWord = "parameters";
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(file, error).parent_path(), error)) {
    std::string letters = Letters(entry.path());
    if (!letters.contains(kWord) || letters.erase(letters.rfind(kWord), kWord.size()) != Letters(file)) continue;
    ARROW_ASSIGN_OR_RAISE(const Json document, ReadJsonFile(entry.path().string()));
    return Member(document, "parameters");
  }
  return Json();
}

class TemplateReader {
 public:
  TemplateReader(const ArmScope& scope, const fs::path& file, Factory& factory)
      : scope_(scope), file_(file.string()), factory_(factory) {}

  // A resource within a factory resource has a short type.
  void ReadList(const Json& resources, const std::string& list_path, bool nested) {
    if (!resources.is_array()) return;
    for (size_t i = 0; i < resources.size(); ++i) {
      const Json& resource = resources[i];
      const std::string type = LowerName(AsText(Member(resource, "type")));
      const bool ours = type.starts_with("microsoft.datafactory/") || type.starts_with("microsoft.synapse/workspaces");
      if (!(nested || ours) || scope_.Resolve(Member(resource, "condition")).ValueOr(true) == false) continue;

      const std::string path = fmt::format("{}[{}]", list_path, i);
      const std::string last = type.substr(type.rfind('/') + 1);
      if (const std::optional<ResourceKind> kind = KindNamed(last)) {
        ReadResource(resource, *kind, path + ".properties");
      } else if (last == "globalparameters") {
        ReadGlobals(Member(resource, "properties"));
      } else if (last.ends_with("factories") || last == "workspaces") {
        ReadGlobals(Member(resource, {"properties", "globalParameters"}));
        ReadList(Member(resource, "resources"), path + ".resources", true);
      }
    }
  }

 private:
  // One without a value is left out, so that the bindings must give it.
  void ReadGlobals(const Json& written) {
    std::string path;
    const auto leave_out = [](const std::string&, const Json&, const Status&) {
      return Json(Json::value_t::discarded);
    };
    AddGlobalParameters(scope_.Resolve(written, path, leave_out), factory_);
  }

  void ReadResource(const Json& written, ResourceKind kind, std::string path) {
    const Json& written_name = Member(written, "name");
    const Result<std::string> qualified = scope_.ResolveName(written_name);
    Resource resource{kind, AsText(written_name), file_, path};
    if (qualified.ok()) {
      resource.name = qualified->substr(qualified->rfind('/') + 1);
      const Result<Json> deployed = scope_.Resolve(written_name);
      if (deployed.ok() && qualified->contains('/')) factory_.name = qualified->substr(0, qualified->find('/'));
    } else {
      resource.broken = At(fmt::format("{}: {}: its name", file_, path), qualified.status());
    }
    resource.properties = scope_.Resolve(
        Member(written, "properties"), path,
        [&](const auto& at, const Json& value, const Status& why) { return StandIn(resource, at, value, why); });
    factory_.resources.push_back(std::move(resource));
  }

  // Where a run can do without the value, or be given it, the resource stays usable.
  Json StandIn(Resource& resource, const std::string& path, const Json& written, const Status& why) const {
    if (path.ends_with(".referenceName") || path.ends_with(".linkedServiceName")) {
      if (const Result<std::string> name = scope_.ResolveName(written); name.ok()) return *name;
    }
    const bool parameter = path.starts_with(resource.json_path + ".parameters.") && path.ends_with(".defaultValue");
    if (parameter || path.ends_with(".description")) return Json::value_t::discarded;

    const std::string place = fmt::format("{}: {}: {}", file_, path, why.message());
    if (resource.kind == ResourceKind::kLinkedService && path.starts_with(resource.json_path + ".typeProperties")) {
      return fmt::format("@unresolved({})", Quoted(place + "; bind the linked service, or use a parameters file"));
    }
    resource.broken &= BadUsage("{}; write the value in the template, or in a parameters file beside it", place);
    return nullptr;
  }

  const ArmScope& scope_;
  std::string file_;
  Factory& factory_;
};

}  // namespace

Status ReadArmTemplate(const Json& arm_template, const fs::path& file, Factory& factory) {
  ARROW_ASSIGN_OR_RAISE(Json given, GivenParameters(file));
  const ArmScope scope(arm_template, std::move(given));
  TemplateReader(scope, file, factory).ReadList(Member(arm_template, "resources"), "$.resources", false);
  return Status::OK();
}

}  // namespace towline::adf
