// What the activities of stores.h share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adf/activity.h"
#include "adf/connect/dataset.h"
#include "stores/store.h"

namespace towline::adf {

ActivityResult ResultOf(Result<Json> output);

// The activity's typeProperties, evaluated, and the dataset that they name.
struct DatasetCall {
  Json settings;
  Dataset dataset;
};
Result<DatasetCall> ResolveDatasetCall(const ActivityCall& call);
std::optional<CheckedDataset> CheckDatasetOf(const Json& activity, Checker& checker);

// The file or folder that a dataset names.
struct Item {
  Place place;
  std::optional<Entry> entry;  // Empty where there is none.
};
Result<Item> FindItem(const Dataset& dataset, RunContext& context);

// What a folder holds itself, by name, without what a running copy has not published.
Result<std::vector<Entry>> ChildrenOf(const Item& folder);

// The last step of a key.
std::string NameOfKey(std::string_view key);

// Writes a file below `settings`, which hold a linkedServiceName and a path. Returns its path in that service.
Result<std::string> WriteActivityLog(const Json& settings, std::string_view name, std::string_view text,
                                     const ActivityCall& call);

}  // namespace towline::adf
