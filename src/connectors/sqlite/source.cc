#include <numeric>

#include "connectors/sql/placeholder.h"
#include "connectors/sql/split_planner.h"
#include "connectors/sql/text.h"
#include "connectors/sqlite/decoder.h"
#include "connectors/sqlite/relation.h"
#include "connectors/sqlite/sqlite.h"
#include "connectors/sqlite/types.h"
#include "types/match.h"
#include "types/names.h"

namespace towline {
namespace sqlite {
namespace {

constexpr int64_t kRowsToGuessFrom = 1000;
constexpr int kTriesToShareAMoment = 20;

Status BeginReading(Database& database) {
  ARROW_RETURN_NOT_OK(database.Execute("BEGIN"));
  return database.Execute("SELECT 1 FROM sqlite_schema LIMIT 1");
}

class SqliteSource final : public Source {
 public:
  SqliteSource(SourceSpec spec, RunContext& context) : spec_(std::move(spec)), context_(context) {}

  Status Open(const SourceHints& hints) {
    ARROW_RETURN_NOT_OK(Connect().Value(&connections_.emplace_back()));
    ARROW_RETURN_NOT_OK(BeginReading(coordinator()));
    ARROW_ASSIGN_OR_RAISE(relation_, Relation::Find(coordinator(), spec_));
    const std::vector<std::string> all_names = relation_->column_names();
    std::vector<int> positions(all_names.size());
    std::ranges::iota(positions, 0);
    if (!spec_.select.empty()) {
      ARROW_ASSIGN_OR_RAISE(positions, At("--select", MatchColumns(all_names, spec_.select, "the source")));
    }
    for (const int position : positions) {
      names_.push_back(all_names[position]);
      types_.push_back(TypeOfDeclared(relation_->declared_types()[position]));
    }
    for (const auto& [name, type] : hints.types) {
      const std::optional<int> position = FindColumn(names_, name);
      if (position && type->id() == arrow::Type::STRING) types_[*position] = type;
    }
    if (hints.settle_types) return Survey(spec_.limit);
    if (!std::ranges::contains(types_, nullptr)) return coordinator().Prepare(Select("", spec_.limit)).status();
    return Survey(std::min(spec_.limit.value_or(kRowsToGuessFrom), kRowsToGuessFrom));
  }

  std::string name() const override { return spec_.table; }

  std::shared_ptr<arrow::Schema> schema() const override {
    arrow::FieldVector fields;
    for (size_t i = 0; i < names_.size(); ++i) fields.push_back(arrow::field(names_[i], types_[i]));
    return arrow::schema(std::move(fields));
  }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    block_bytes_ = request.split_bytes;
    if (!std::exchange(pinned_, true) && request.workers > 1) ARROW_RETURN_NOT_OK(PinTogether(request.workers));
    return sql::PlanSplits(*relation_, spec_, request, context_);
  }

  Result<std::unique_ptr<Reader>> OpenReader(int worker, std::stop_token /*unwanted*/) override {
    if (worker >= std::ssize(connections_)) return nullptr;
    return std::make_unique<SplitReader>(*this, *connections_[worker]);
  }

  Result<std::unique_ptr<BlockStream>> OpenStream(const Split& split) override {
    ARROW_ASSIGN_OR_RAISE(RowDecoder decoder, Decode(coordinator(), split.condition, spec_.limit));
    return std::make_unique<QueryStream>(std::move(decoder), schema(), block_bytes_);
  }

  Status Widen() override { return Survey(spec_.limit); }

 private:
  class SplitReader final : public Reader {
   public:
    SplitReader(SqliteSource& source, Database& database)
        : source_(source), database_(database), schema_(source.schema()) {}

    Status Read(const Split& split, const Emit& emit) override {
      ARROW_ASSIGN_OR_RAISE(RowDecoder decoder, source_.Decode(database_, split.condition, std::nullopt));
      while (true) {
        ARROW_ASSIGN_OR_RAISE(const bool has_rows, decoder.Fetch());
        if (!has_rows) break;
        ARROW_ASSIGN_OR_RAISE(const Rows rows, decoder.Finish(schema_));
        ARROW_RETURN_NOT_OK(emit(rows));
      }
      bytes_read_ += decoder.bytes_read();
      return Status::OK();
    }

    int64_t bytes_read() const override { return bytes_read_; }

   private:
    SqliteSource& source_;
    Database& database_;
    std::shared_ptr<arrow::Schema> schema_;
    int64_t bytes_read_ = 0;
  };

  class QueryStream final : public BlockStream {
   public:
    QueryStream(RowDecoder decoder, std::shared_ptr<arrow::Schema> schema, int64_t block_bytes)
        : decoder_(std::move(decoder)), schema_(std::move(schema)), block_bytes_(block_bytes) {}

    Result<std::optional<Block>> Next() override {
      const int64_t bytes_before = decoder_.bytes_read();
      std::vector<Rows> batches;
      while (decoder_.bytes_read() - bytes_before < block_bytes_) {
        ARROW_ASSIGN_OR_RAISE(const bool has_rows, decoder_.Fetch());
        if (!has_rows) break;
        ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), decoder_.Finish(schema_));
      }
      if (batches.empty()) return std::nullopt;
      auto emit_all = [batches = std::move(batches)](const Emit& emit) {
        for (const Rows& rows : batches) ARROW_RETURN_NOT_OK(emit(rows));
        return Status::OK();
      };
      return Block{std::move(emit_all), decoder_.bytes_read() - bytes_before};
    }

   private:
    RowDecoder decoder_;
    std::shared_ptr<arrow::Schema> schema_;
    int64_t block_bytes_;
  };

  Database& coordinator() { return *connections_.front(); }

  Result<std::unique_ptr<Database>> Connect() {
    ARROW_ASSIGN_OR_RAISE(auto database, Database::Open(std::string(spec_.location.path()), Database::Access::kRead,
                                                        context_.stop_token()));
    ARROW_RETURN_NOT_OK(AddHashFunction(*database));
    return database;
  }

  // SQLite cannot hand a snapshot on. Readers that all began with no commit in between have the same one.
  Status PinTogether(int readers) {
    ARROW_ASSIGN_OR_RAISE(const auto witness, Connect());
    while (std::ssize(connections_) < readers) ARROW_RETURN_NOT_OK(Connect().Value(&connections_.emplace_back()));
    for (int attempt = 0; attempt < kTriesToShareAMoment; ++attempt) {
      for (const auto& connection : connections_) {
        if (sqlite3_get_autocommit(connection->handle()) == 0) ARROW_RETURN_NOT_OK(connection->Execute("ROLLBACK"));
      }
      const Result<bool> together = TryBeginTogether(*witness);
      if (FaultOf(together.status()) != Fault::kTransient) ARROW_RETURN_NOT_OK(together);
      if (together.ValueOr(false)) return Status::OK();
    }
    context_.Note("the database is written to so often that one connection reads it, to show one moment");
    connections_.resize(1);
    return sqlite3_get_autocommit(coordinator().handle()) == 0 ? Status::OK() : BeginReading(coordinator());
  }

  Result<bool> TryBeginTogether(Database& witness) {
    witness.set_lock_wait(Database::kLockWait);
    ARROW_ASSIGN_OR_RAISE(const int64_t before, witness.QueryNumber("PRAGMA data_version"));
    for (const auto& connection : connections_) {
      // A writer that waits for our first reader would keep the others waiting in turn.
      if (connection != connections_.front()) connection->set_lock_wait({});
      ARROW_RETURN_NOT_OK(BeginReading(*connection));
    }
    witness.set_lock_wait({});
    ARROW_ASSIGN_OR_RAISE(const int64_t after, witness.QueryNumber("PRAGMA data_version"));
    return before == after;
  }

  std::string Select(const std::string& condition, std::optional<int64_t> limit) const {
    const bool inside = sql::HasPlaceholder(spec_);
    return fmt::format(
        "SELECT {} FROM {}{}{}", sql::QuoteNames(names_),
        inside ? sql::QueryWith(spec_, condition) + " AS source" : relation_->from(),
        sql::WhereClause({spec_.where.empty() ? "" : sql::Enclose(spec_.where), inside ? "" : condition}),
        limit ? fmt::format(" LIMIT {}", *limit) : "");
  }

  Result<RowDecoder> Decode(Database& database, const std::string& condition, std::optional<int64_t> limit) const {
    ARROW_ASSIGN_OR_RAISE(Statement statement, database.Prepare(Select(condition, limit)));
    return RowDecoder(database, std::move(statement), types_);
  }

  // Gives each column that has no type, or one that does not hold its values, a type that does.
  Status Survey(std::optional<int64_t> limit) {
    ARROW_ASSIGN_OR_RAISE(RowDecoder decoder, Decode(coordinator(), "", limit));
    std::vector<Status> fits(types_.size());
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool has_rows, decoder.Fetch());
      if (!has_rows) break;
      for (size_t i = 0; i < types_.size(); ++i) fits[i] &= decoder.columns()[i].Finish().status();
    }
    for (size_t i = 0; i < types_.size(); ++i) {
      if (types_[i] && fits[i].ok()) continue;
      const Type holding = decoder.columns()[i].HoldingType();
      if (types_[i]) {
        context_.Note(fmt::format("column {} is read as {}: {}", names_[i], TypeName(*holding), fits[i].message()));
      }
      types_[i] = holding;
    }
    return Status::OK();
  }

  SourceSpec spec_;
  RunContext& context_;
  std::vector<std::unique_ptr<Database>> connections_;
  std::unique_ptr<Relation> relation_;
  std::vector<std::string> names_;
  std::vector<Type> types_;
  int64_t block_bytes_ = 0;
  bool pinned_ = false;
};

}  // namespace
}  // namespace sqlite

Result<std::unique_ptr<Source>> OpenSqliteSource(const SourceSpec& spec, const SourceHints& hints,
                                                 RunContext& context) {
  auto source = std::make_unique<sqlite::SqliteSource>(spec, context);
  ARROW_RETURN_NOT_OK(source->Open(hints));
  return source;
}

}  // namespace towline
