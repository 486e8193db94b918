#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/postgres/leaves.h"
#include "connectors/postgres/pin.h"
#include "connectors/sql/relation.h"

namespace towline::postgres {

// What the split planner needs of a Pin, and the scans that its splits stand for.
class PinnedRelation final : public sql::Relation {
 public:
  PinnedRelation(const Pin& pin, const SourceSpec& spec) : pin_(pin), spec_(spec) {}

  // Fixes the list of leaves. The first call.
  Status Measure(RunContext& context);

  // Whether no child table can escape the NOT NULL constraints.
  bool enforces_not_null() const;

  // With --where. Any thread may call it.
  std::vector<PageLine::Scan> ScansOf(const Split& split) const;

  Result<std::vector<sql::TextRow>> Query(const std::string& sql) override;
  std::vector<std::string> column_names() const override;
  std::string from() const override { return pin_.from(); }
  bool is_table() const override;
  Result<Size> EstimateSize() override;
  Result<std::optional<Plan>> PlanPhysical(const PlanRequest& request, std::optional<int> count) override;
  Sample SampleOf(double share) const override;
  std::string tie_breaker() const override;
  Result<bool> IsIndexed(const std::string& column) override;
  std::string LiteralOf(const std::string& value) const override;
  std::string TextOf(const std::string& value) const override;
  std::string BucketOf(const std::string& key, int buckets) const override;
  std::string TextLiteral(std::string_view text) const override { return Literal(text); }

 private:
  bool has_foreign_leaf() const;
  int64_t total_bytes() const;

  const Pin& pin_;
  const SourceSpec& spec_;
  std::vector<Leaf> leaves_;
  std::string membership_;
  std::optional<Size> size_;
  PageLine line_;
};

}  // namespace towline::postgres
