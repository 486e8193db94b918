#pragma once

#include <algorithm>
#include <string_view>

#include "adf/json.h"

namespace towline::adf {

// Whether activities of this type hand their work to a service that only a binding can stand in for.
inline bool IsAzureCompute(std::string_view type) {
  static constexpr std::string_view kTypes[] = {"AzureDataExplorerCommand",
                                                "AzureMLBatchExecution",
                                                "AzureMLExecutePipeline",
                                                "AzureMLUpdateResource",
                                                "Custom",
                                                "DatabricksJob",
                                                "DatabricksNotebook",
                                                "DatabricksSparkJar",
                                                "DatabricksSparkPython",
                                                "DataLakeAnalyticsU-SQL",
                                                "ExecuteSSISPackage",
                                                "ExecuteWranglingDataflow",
                                                "HDInsightHive",
                                                "HDInsightMapReduce",
                                                "HDInsightPig",
                                                "HDInsightSpark",
                                                "HDInsightStreaming",
                                                "SparkJob",
                                                "SynapseNotebook",
                                                "TridentNotebook"};
  return std::ranges::any_of(kTypes, [&](std::string_view known) { return SameName(known, type); });
}

}  // namespace towline::adf
