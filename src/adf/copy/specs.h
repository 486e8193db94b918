// From a design to the specs that the engine runs, which takes a look at the source.
#pragma once

#include <string>
#include <vector>

#include "adf/connect/name_list.h"
#include "adf/copy/design.h"

namespace towline::adf {

// One spec, or one for each file, or none where no file matches.
class CopySpecs {
 public:
  // The arguments outlive it. `with_names` lists the source's files even where the copy does not need that.
  static Result<CopySpecs> Make(const CopyEnds& ends, const CopyDesign& design, bool with_names,
                                const ActivityCall& call);

  size_t size() const { return design_->each_file ? names_.size() : (matches_nothing_ ? 0 : 1); }

  // Any thread may call it.
  Result<CopySpec> At(size_t index) const;

  // The source's files, below its folder.
  const std::vector<std::string>& names() const { return names_; }

 private:
  Status List();
  Status NameTargets();
  Result<CopySpec> ForOneFile(size_t index) const;
  Result<CopySpec> ForAllFiles() const;
  std::string FoldersAboveSource() const;

  const CopyEnds* ends_ = nullptr;
  const CopyDesign* design_ = nullptr;
  const ActivityCall* call_ = nullptr;
  std::vector<std::string> names_;
  std::vector<std::string> target_names_;
  std::optional<NameList> list_;
  bool one_file_ = false;  // The source's location is a file's own.
  bool matches_nothing_ = false;
};

}  // namespace towline::adf
