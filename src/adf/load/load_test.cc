#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "adf/expression.h"
#include "adf/factory.h"
#include "adf/guid.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;
using enum ResourceKind;

class WindowScope : public Scope {
 public:
  Result<std::shared_ptr<const Json>> Access(std::string_view accessor, std::string_view /*argument*/) const override {
    const Json window = {{"windowStart", "2020-03-01T06:00:00Z"}, {"windowEnd", "2020-03-02T06:00:00Z"}};
    return std::make_shared<const Json>(accessor == "dataset" ? window : Json{{"parameters", window}});
  }
  std::chrono::system_clock::time_point Now() const override { return {}; }
};

class LoadTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void Write(const std::string& name, std::string_view text) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << text;
  }

  Status Load(const std::string& name = "") { return Factory::Load((root_ / name).string()).Value(&factory_); }

  // The text at a JSON pointer, evaluated, or else why there is none.
  std::string Text(ResourceKind kind, std::string_view name, const std::string& pointer) const {
    const Result<const Resource*> resource = factory_.Find(kind, name);
    if (!resource.ok()) return resource.status().message();
    const Result<Json> value =
        Evaluate((*resource)->properties.value(Json::json_pointer(pointer), Json()), WindowScope());
    return value.ok() ? AsText(*value) : value.status().message();
  }

  fs::path root_ = fs::temp_directory_path() / NewGuid();
  Factory factory_;
};

TEST_F(LoadTest, SurvivesTheOdditiesOfAGitLayout) {
  Write("repo/adf/Pipelines/any name.JSON",
        "\xEF\xBB\xBF{\"name\": \"Load\", // note\r\n"
        R"("properties": {/* , */ "description": "a//b,]", "activities": [],}})");
  std::string wide = "\xFF\xFE";
  for (const char c : std::string_view(R"({"properties": {"description": "wide", "activities": []}})"))
    wide += {c, '\0'};
  Write("repo/adf/Pipelines/Wide.json", wide);
  Write("repo/adf/dataset/Torn.json", "{\n\"password\": \"hunter2");
  Write("repo/adf/factory/f.json",
        R"({"name": "Sales", "properties": {"globalParameters": {"n": {"type": "int", "value": "7"}}}})");
  Write("repo/adf/publish_config.json", "{}");
  ASSERT_TRUE(Load().ok());

  EXPECT_EQ(Text(kPipeline, "LOAD", "/description"), "a//b,]");
  EXPECT_EQ(Text(kPipeline, "Wide", "/description"), "wide");
  const std::string torn = Text(kDataset, "Torn", "");
  EXPECT_TRUE(torn.contains("Torn.json") && torn.contains("line 2") && !torn.contains("hunter2")) << torn;
  EXPECT_EQ(factory_.name, "Sales");
  EXPECT_EQ(factory_.global_parameters["n"], 7);
}

TEST_F(LoadTest, DoesNotChooseAmongFactoriesOrDefinitions) {
  Write("a/pipeline/1.json", R"({"name": "P", "properties": {"activities": []}})");
  Write("a/pipeline/2.json", R"({"name": "p", "properties": {"activities": [{}]}})");
  Write("b/pipeline/1.json", R"({"name": "P", "properties": {"activities": []}})");
  EXPECT_TRUE(Load().message().contains("several factories"));
  ASSERT_TRUE(Load("a").ok());
  EXPECT_TRUE(Text(kPipeline, "P", "").contains("also defined"));
  ASSERT_TRUE(Load("a/pipeline/1.json").ok());
  EXPECT_EQ(Text(kPipeline, "P", "/activities"), "[]");
}

TEST_F(LoadTest, ResolvesAnArmExport) {
  Write("ARMTemplateForFactory.json", R"json({
    "parameters": {"factoryName": {}, "Lake": {}, "secret": {"type": "secureString"}, "open": {},
                   "folder": {"defaultValue": "dev"}},
    "variables": {"path": "[format('{0}/in', parameters('folder'))]", "loop": "[variables('loop')]"},
    "resources": [
      {"type": "Microsoft.Storage/storageAccounts", "name": "[uniqueString(resourceGroup().id)]"},
      {"type": "Microsoft.DataFactory/factories/datasets", "name": "[concat(parameters('factoryName'), '/In')]",
       "properties": {"linkedServiceName": {"referenceName": "[parameters('Lake')]"},
                      "typeProperties": {"folderPath": "[variables('path')]", "tableName": "[[dbo].[T]"}}},
      {"type": "Microsoft.DataFactory/factories", "name": "[parameters('factoryName')]", "resources": [
        {"type": "linkedServices", "name": "Db", "properties": {"typeProperties": {"key": "[parameters('secret')]"}}},
        {"type": "pipelines", "name": "Open", "properties": {"activities": "[parameters('open')]"}},
        {"type": "pipelines", "name": "Loop", "properties": {"activities": "[variables('loop')]"}}]}]})json");
  Write("ARMTemplateParametersForFactory.json",
        R"({"parameters": {"factoryName": {"value": "Sales"}, "folder": {"value": "prod"}, "secret": {"value": ""}}})");
  ASSERT_TRUE(Load().ok());

  EXPECT_EQ(factory_.name, "Sales");
  EXPECT_EQ(Text(kDataset, "In", "/typeProperties"), R"({"folderPath":"prod/in","tableName":"[dbo].[T]"})");
  EXPECT_EQ(Text(kDataset, "In", "/linkedServiceName/referenceName"), "Lake");
  EXPECT_TRUE(factory_.Find(kLinkedService, "Db").ok());
  EXPECT_TRUE(Text(kLinkedService, "Db", "/typeProperties/key").contains("bind the linked service"));
  EXPECT_TRUE(Text(kPipeline, "Open", "").contains("$.resources[2].resources[1].properties.activities"));
  EXPECT_TRUE(Text(kPipeline, "Loop", "").contains("by itself"));
}

TEST_F(LoadTest, RewritesVersionOne) {
  Write("dataset/Out.json", R"({"name": "Out", "properties": {"linkedServiceName": "Lake", "typeProperties": {
    "folderPath": "out/{Day}",
    "partitionedBy": [{"name": "Day", "value": {"type": "DateTime", "date": "SliceStart", "format": "yyyy/MM/dd"}}]}}})");
  Write("pipeline/P.json", R"json({"name": "P", "properties": {"start": "2020-03-01T07:00:00Z", "end": "2020-03-03",
    "activities": [
      {"name": "Second", "type": "Copy", "inputs": [{"name": "Other"}, {"name": "out"}], "outputs": [{"name": "Last"}],
       "policy": {"concurrency": 4}, "scheduler": {"frequency": "Day", "interval": 1, "offset": "06:00:00"}},
      {"name": "First", "type": "Copy", "inputs": [{"name": "In"}], "outputs": [{"name": "Out"}],
       "policy": {"concurrency": 2}, "scheduler": {"frequency": "Hour", "interval": 24, "offset": "06:00:00"},
       "typeProperties": {"cloudDataMovementUnits": 8, "sink": {"sqlWriterCleanupScript": "delete"}, "source": {
         "query": "$$Text.Format('at >= \\'{0:MM-dd}\\' and at < \\'{1:dd HH}\\'', Date.AddDays(SliceStart, -1), SliceEnd)"
       }}}]}})json");
  ASSERT_TRUE(Load().ok());

  EXPECT_EQ(Text(kDataset, "Out", "/typeProperties"), R"({"folderPath":"out/2020/03/01"})");
  EXPECT_EQ(Text(kDataset, "Out", "/linkedServiceName/referenceName"), "Lake");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/0/dependsOn/0/activity"), "First");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/0/inputs"), R"([{"referenceName":"Other","type":"DatasetReference"}])");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/1/outputs/0/parameters/windowEnd"), "2020-03-02T06:00:00Z");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/1/typeProperties/source/query"), "at >= '02-29' and at < '02 06'");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/1/typeProperties/sink/preCopyScript"), "delete");
  EXPECT_EQ(Text(kPipeline, "P", "/activities/1/typeProperties/dataIntegrationUnits"), "8");
  EXPECT_EQ(Text(kTrigger, "P_Trigger", "/typeProperties"),
            R"({"frequency":"Hour","interval":24,"maxConcurrency":2,"startTime":"2020-03-01T06:00:00.0000000Z",)"
            R"("endTime":"2020-03-03T06:00:00.0000000Z"})");
}

}  // namespace
}  // namespace towline::adf
