#include "formats/records/source.h"

#include <deque>
#include <ranges>
#include <span>

#include "formats/records/builder.h"
#include "formats/records/mapping.h"
#include "formats/records/survey.h"
#include "types/match.h"
#include "types/parse_time.h"

namespace towline::records {
namespace {

// A pipe gets no second chance, so more of it is looked at.
constexpr int64_t kSampleBytes = 4 << 20;
constexpr int64_t kPipeSampleBytes = 32 << 20;
constexpr size_t kSampleFiles = 16;

// A file that is not cut into ranges may be compressed, and is worth sharing out from this size.
constexpr int64_t kLeastStreamedBytes = 1 << 20;

using Pieces = std::deque<std::unique_ptr<Piece>>;

// What went wrong below the format names the file already.
Status InFile(const InputFile& file, const Status& status) {
  if (status.ok()) return status;
  if (status.message().starts_with("line ")) return MakeError(FaultOf(status), file.path + ", " + status.message());
  return status.message().starts_with(file.path) ? status : At(file.path, status);
}

template <typename T>
Result<T> InFile(const InputFile& file, Result<T> result) {
  if (result.ok()) return result;
  return InFile(file, result.status());
}

// What is fixed while rows are read.
struct Reading {
  Dialect dialect;
  Mapping mapping;
  Layout layout;
  std::shared_ptr<arrow::Schema> schema;
};

class PieceDecoder {
 public:
  explicit PieceDecoder(const Reading& reading)
      : reading_(reading),
        mapping_(reading.mapping),
        builder_(reading.layout, reading.schema, tree_, reading.dialect) {}

  Status Decode(const Piece& piece, const InputFile& file, const Emit& emit) {
    tree_.Clear();
    ARROW_RETURN_NOT_OK(InFile(file, piece.Parse(tree_)));
    size_t record = 0;
    size_t first_unsent = 0;
    Status emitted;
    const auto flush = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const Rows rows, builder_.Finish());
      first_unsent = record;
      return emitted = emit(rows);
    };
    const Mapping::TakeRow take = [&](const Value& row) {
      ARROW_RETURN_NOT_OK(builder_.Append(row));
      return builder_.full() ? flush() : Status::OK();
    };
    Status status;
    for (; status.ok() && record < tree_.records.size(); ++record) {
      status = mapping_.ForEachRow(tree_.values[tree_.records[record].value], take);
    }
    if (status.ok() && !builder_.empty()) status = flush();
    if (status.ok() || !emitted.ok()) return status;
    status = Locate(piece, first_unsent, status);
    if (FaultOf(status) == Fault::kWidened && file.pipe) {
      status = MakeError(Fault::kWidened, status.message() +
                                              "; a pipe cannot be read twice, so name the columns with "
                                              "--path and their types with --type, or copy from a file");
    }
    return InFile(file, status);
  }

 private:
  // Columns are parsed apart from their records, so the one at fault is found by building each row alone.
  Status Locate(const Piece& piece, size_t first, const Status& error) {
    BatchBuilder single(reading_.layout, reading_.schema, tree_, reading_.dialect);
    for (const Tree::Record& record : std::span(tree_.records).subspan(first)) {
      const Status status = mapping_.ForEachRow(tree_.values[record.value], [&](const Value& row) {
        ARROW_RETURN_NOT_OK(single.Append(row));
        return single.Finish().status();
      });
      if (!status.ok()) return At(piece.Place(record.position), status);
    }
    return error;
  }

  const Reading& reading_;
  Mapping mapping_;
  Tree tree_;
  BatchBuilder builder_;
};

class RecordReader final : public Reader {
 public:
  RecordReader(const Reading& reading, RecordFormat& format, const std::vector<InputFile>& files, RunContext& context)
      : decoder_(reading), format_(format), files_(files), context_(context) {}

  Status Read(const Split& split, const Emit& emit) override {
    const InputFile& file = files_[split.part];
    ARROW_ASSIGN_OR_RAISE(
        const auto stream,
        InFile(file, split.end > 0 ? format_.OpenRange(file, split.begin, split.end) : format_.Open(file)));
    while (true) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      ARROW_ASSIGN_OR_RAISE(const auto piece, InFile(file, stream->Next()));
      if (!piece) break;
      ARROW_RETURN_NOT_OK(decoder_.Decode(*piece, file, emit));
    }
    bytes_read_ += stream->bytes_read();
    return Status::OK();
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  PieceDecoder decoder_;
  RecordFormat& format_;
  const std::vector<InputFile>& files_;
  RunContext& context_;
  int64_t bytes_read_ = 0;
};

class RecordBlocks final : public BlockStream {
 public:
  // `fetched` comes before the rest of `stream`.
  RecordBlocks(const Reading& reading, const InputFile& file, std::unique_ptr<PieceStream> stream, Pieces fetched,
               int64_t block_bytes)
      : reading_(reading),
        file_(file),
        stream_(std::move(stream)),
        fetched_(std::move(fetched)),
        block_bytes_(block_bytes) {}

  Result<std::optional<Block>> Next() override {
    Pieces pieces;
    for (int64_t bytes = 0; bytes < block_bytes_; bytes += pieces.back()->bytes()) {
      if (fetched_.empty()) {
        ARROW_ASSIGN_OR_RAISE(fetched_.emplace_back(), InFile(file_, stream_->Next()));
      }
      if (!fetched_.front()) break;
      pieces.push_back(std::move(fetched_.front()));
      fetched_.pop_front();
    }
    if (pieces.empty()) return std::nullopt;
    auto decode = [this, pieces = std::move(pieces)](const Emit& emit) mutable {
      PieceDecoder decoder(reading_);
      for (; !pieces.empty(); pieces.pop_front()) ARROW_RETURN_NOT_OK(decoder.Decode(*pieces.front(), file_, emit));
      return Status::OK();
    };
    const int64_t before = std::exchange(bytes_counted_, stream_->bytes_read());
    return Block{std::move(decode), bytes_counted_ - before};
  }

 private:
  const Reading& reading_;
  const InputFile& file_;
  std::unique_ptr<PieceStream> stream_;
  Pieces fetched_;
  int64_t block_bytes_;
  int64_t bytes_counted_ = 0;
};

class RecordSource final : public Source {
 public:
  RecordSource(ReadRequest request, std::unique_ptr<RecordFormat> format, Mapping mapping, RunContext& context)
      : request_(std::move(request)),
        format_(std::move(format)),
        reading_{format_->dialect(), std::move(mapping)},
        survey_(reading_.dialect, request_),
        context_(context) {}

  Status Open() {
    for (const std::string& column : reading_.mapping.columns()) survey_.AddColumn(column);
    ARROW_RETURN_NOT_OK(SurveyFiles(/*all=*/request_.hints.settle_types && !piped()));
    if (!surveyed_all_ && !piped() && LacksWhatWasNamed()) ARROW_RETURN_NOT_OK(SurveyFiles(/*all=*/true));
    if (records_surveyed_ == 0 && survey_.columns().empty()) {
      for (const std::string& column : NamedColumns()) survey_.AddColumn(column);
    }
    for (const std::string& option : reading_.mapping.unmatched()) {
      if (records_surveyed_ == 0) break;
      context_.Note(
          fmt::format("{} matches nothing in {}", option, surveyed_all_ ? "any record" : "the first records"));
    }
    return Conclude();
  }

  std::string name() const override { return request_.name; }
  std::shared_ptr<arrow::Schema> schema() const override { return reading_.schema; }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    block_bytes_ = request.split_bytes;
    std::vector<Split> splits;
    bool ranges = false;
    for (int64_t part = 0; part < std::ssize(request_.files); ++part) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      const InputFile& file = request_.files[part];
      bool cut = !file.pipe && file.bytes > std::min(request.split_bytes, kLeastStreamedBytes);
      // Among many files, opening each small one to ask would cost more than it saves.
      cut = cut && (file.bytes > request.split_bytes || request_.files.size() <= kSampleFiles);
      if (cut) {
        ARROW_ASSIGN_OR_RAISE(cut, InFile(file, format_->HasRanges(file)));
      }
      const int64_t count = cut ? (file.bytes - 1) / request.split_bytes + 1 : 0;
      for (int64_t i = 0; i < count; ++i) {
        const auto edge = [&](int64_t at) { return static_cast<int64_t>(__int128{file.bytes} * at / count); };
        splits.push_back({.range = fmt::format("{}, bytes {} to {}", file.path, edge(i), edge(i + 1) - 1),
                          .estimated_bytes = edge(i + 1) - edge(i),
                          .part = part,
                          .begin = edge(i),
                          .end = edge(i + 1)});
      }
      ranges |= cut;
      if (cut) continue;
      splits.push_back({.range = file.path,
                        .estimated_bytes = std::max<int64_t>(file.bytes, 0),
                        .part = part,
                        .streamed = file.pipe || file.bytes > kLeastStreamedBytes});
    }
    return Plan::Of(std::move(splits), ranges ? "byte ranges of whole lines" : "blocks of whole records", "files");
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<RecordReader>(reading_, *format_, request_.files, context_);
  }

  Result<std::unique_ptr<BlockStream>> OpenStream(const Split& split) override {
    const InputFile& file = request_.files[split.part];
    if (file.pipe)
      return std::make_unique<RecordBlocks>(reading_, file, std::move(pipe_), std::move(pipe_head_), block_bytes_);
    ARROW_ASSIGN_OR_RAISE(auto stream, InFile(file, format_->Open(file)));
    return std::make_unique<RecordBlocks>(reading_, file, std::move(stream), Pieces(), block_bytes_);
  }

  Status Widen() override {
    if (piped()) return Source::Widen();
    ARROW_RETURN_NOT_OK(SurveyFiles(/*all=*/true));
    context_.Note(
        "later records differ from the first ones, so the copy started again with columns that hold them all");
    return Conclude();
  }

 private:
  bool piped() const { return request_.files.front().pipe != nullptr; }

  std::vector<std::string> NamedColumns() const {
    if (!request_.select.empty()) return request_.select;
    return std::views::keys(request_.hints.types) | std::ranges::to<std::vector>();
  }

  bool LacksWhatWasNamed() const {
    const auto seen = [&](const std::string& name) { return FindColumn(survey_.columns(), name).has_value(); };
    return !reading_.mapping.unmatched().empty() || !std::ranges::all_of(NamedColumns(), seen);
  }

  Status SurveyFiles(bool all) {
    const int64_t most_bytes = piped() ? kPipeSampleBytes : kSampleBytes;
    int64_t bytes = 0;
    size_t files = 0;
    const auto enough = [&] { return !all && records_surveyed_ > 0 && (bytes >= most_bytes || files >= kSampleFiles); };
    Tree tree;
    for (const InputFile& file : request_.files) {
      if (enough()) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(auto opened, InFile(file, format_->Open(file)));
      PieceStream& stream = *opened;
      if (file.pipe) pipe_ = std::move(opened);
      for (const std::string& column : stream.columns()) survey_.AddColumn(column);
      while (true) {
        ARROW_RETURN_NOT_OK(context_.CheckStop());
        if (enough()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(auto piece, InFile(file, stream.Next()));
        if (!piece) break;
        bytes += piece->bytes();
        ARROW_RETURN_NOT_OK(InFile(file, SurveyPiece(*piece, tree)));
        if (file.pipe) pipe_head_.push_back(std::move(piece));
      }
      ++files;
    }
    surveyed_all_ = true;
    return Status::OK();
  }

  Status SurveyPiece(const Piece& piece, Tree& tree) {
    tree.Clear();
    ARROW_RETURN_NOT_OK(piece.Parse(tree));
    const Mapping::TakeRow take = [&](const Value& row) { return survey_.AddRow(tree, row); };
    for (const Tree::Record& record : tree.records) {
      const Status status = reading_.mapping.ForEachRow(tree.values[record.value], take);
      if (!status.ok()) return At(piece.Place(record.position), status);
    }
    records_surveyed_ += std::ssize(tree.records);
    return Status::OK();
  }

  Status Conclude() {
    const std::string& first = request_.files.front().path;
    const std::string owner = request_.files.size() == 1 ? first : "the source";
    if (survey_.columns().empty() && request_.select.empty()) {
      return BadData("{} has no record with a field, so its columns are not known; name them with --select", owner);
    }
    for (const std::string& name : request_.select) {
      if (FindColumn(survey_.columns(), name)) continue;
      return BadData("--select: {} {} has a column {}", surveyed_all_ ? "no record of" : "none of the first records of",
                     owner, Excerpt(name));
    }
    ARROW_ASSIGN_OR_RAISE(reading_.layout, survey_.Conclude(owner, context_));
    reading_.schema = arrow::schema(reading_.layout.type->fields());
    if (surveyed_all_ && records_surveyed_ == 1) SuggestRecords();
    return Status::OK();
  }

  void SuggestRecords() {
    const FileOptions& options = request_.options;
    if (reading_.dialect != Dialect::kJson || !(options.records + options.unroll).empty() || !options.paths.empty())
      return;
    for (const auto& field : reading_.schema->fields()) {
      const arrow::DataType& type = *field->type();
      if (type.id() != arrow::Type::LIST || type.field(0)->type()->id() != arrow::Type::STRUCT) continue;
      context_.Note(fmt::format("the source is one record; for a row for each item of its array, use --records {}",
                                Excerpt("$" + SpellStep(field->name()))));
      return;
    }
  }

  ReadRequest request_;
  std::unique_ptr<RecordFormat> format_;
  Reading reading_;
  Survey survey_;
  RunContext& context_;
  int64_t records_surveyed_ = 0;
  bool surveyed_all_ = false;
  int64_t block_bytes_ = 0;
  std::unique_ptr<PieceStream> pipe_;
  Pieces pipe_head_;
};

}  // namespace

Result<std::unique_ptr<Source>> OpenRecordSource(ReadRequest request, std::unique_ptr<RecordFormat> format,
                                                 RunContext& context) {
  if (!request.options.date_format.empty()) ARROW_RETURN_NOT_OK(CheckDateFormatForReading(request.options.date_format));
  ARROW_ASSIGN_OR_RAISE(Mapping mapping, Mapping::Make(request.options, format->dialect()));
  auto source = std::make_unique<RecordSource>(std::move(request), std::move(format), std::move(mapping), context);
  ARROW_RETURN_NOT_OK(source->Open());
  return source;
}

}  // namespace towline::records
