// Cuts a listing into splits while it runs: small files in groups, and large ones in ranges.
#include <algorithm>
#include <deque>

#include "connectors/trees/conversion.h"
#include "connectors/trees/item.h"
#include "connectors/trees/job.h"
#include "stores/local/store.h"
#include "stores/walk_fingerprint.h"

namespace towline::tree {
namespace {

// How far the cutting looks ahead, to start large files early and to see the end coming.
constexpr size_t kMostFilesAhead = 32 << 10;
constexpr int64_t kMostFilesInGroup = 256;
constexpr int64_t kMostFilesInSizedGroup = 10'000;

class TreeSplits final : public SplitQueue {
 public:
  TreeSplits(const Job& job, std::unique_ptr<Walk> walk)
      : job_(job), walk_(std::move(walk)), limits_(job.to.store ? job.to.store->traits() : StoreTraits{}) {}

  Result<std::optional<Split>> Next() override {
    ARROW_RETURN_NOT_OK(ListAhead());
    // By turns, since small files wait on requests and folders' locks while ranges use the bandwidth.
    range_is_next_ = !range_is_next_;
    if (!large_.empty() && (range_is_next_ || small_.empty())) return NextRange();
    if (!small_.empty()) return NextGroup();
    return std::nullopt;
  }

 private:
  const std::optional<int64_t>& most_bytes() const { return job_.spec.tree.max_unit_bytes; }

  // Units of a stated size are filled, even where that means waiting for the listing.
  Status ListAhead() {
    while (walk_ && small_.size() + large_.size() < kMostFilesAhead &&
           ((small_.empty() && large_.empty()) || most_bytes() || walk_->ready())) {
      ARROW_ASSIGN_OR_RAISE(std::vector<Found> some, walk_->Next());
      for (Found& found : some) ARROW_RETURN_NOT_OK(Admit({std::move(found)}));
      if (!some.empty()) continue;
      walk_.reset();
      job_.progress.listed_all = true;
    }
    return Status::OK();
  }

  Status Admit(Item item) {
    const std::string_view name = item.name(job_.flattens());
    if (!job_.origin.file && (name == kManifestName || IsUnfinishedFile(name))) return Status::OK();
    if (job_.flattens() && !flat_names_.insert(Fingerprint::Of(name)).second) {
      return Failure(
          "{} has the name of another file, so --layout flatten would lose one; leave one out with --exclude",
          job_.from.store->UrlOf(item.entry.key));
    }
    if (!item.entry.is_folder()) ++job_.progress.files_listed;
    job_.progress.bytes_listed += item.bytes();
    ARROW_ASSIGN_OR_RAISE(const bool in_order, IsReadInOrder(name));
    ARROW_ASSIGN_OR_RAISE(item.part_bytes, in_order ? 0 : PartBytesFor(item.entry));
    (item.part_bytes == 0 ? small_ : large_).push_back(std::move(item));
    return Status::OK();
  }

  Result<bool> IsReadInOrder(std::string_view name) const {
    if (job_.kind == TreeKind::kArchive || job_.Extracts(name) || name.empty() || name.ends_with('/')) return true;
    ARROW_ASSIGN_OR_RAISE(const auto conversion, Conversion::For(job_, name));
    return conversion.has_value();
  }

  Result<int64_t> PartBytesFor(const Entry& entry) const {
    // In a copy a part is held in memory, so --max-bytes can only make it smaller.
    int64_t wanted = most_bytes().value_or(kPartBytes);
    if (job_.to.store)
      wanted = std::min({wanted, std::max(kPartBytes, limits_.least_part_bytes), limits_.most_part_bytes});
    if (entry.bytes <= wanted) return 0;
    if (!job_.to.store) return wanted;
    const int64_t part = std::max({wanted, limits_.least_part_bytes, ((entry.bytes - 1) / limits_.most_parts) + 1});
    const std::string url = job_.from.store->UrlOf(entry.key);
    if (part > limits_.most_part_bytes) return Failure("{} is larger than a file at {} can be", url, job_.target_url());
    if (part <= most_bytes().value_or(part)) return part;
    return BadUsage("--max-bytes is too small for {}: the target needs parts of {} bytes or more", url, part);
  }

  Split NextRange() {
    Item& item = large_.front();
    Split split{.range = fmt::format("{}, bytes {} to {}", item.relative_key(), item.offset(),
                                     item.offset() + item.bytes() - 1),
                .estimated_bytes = item.bytes()};
    item.AppendTo(split.condition);
    if (++item.part == item.parts()) large_.pop_front();
    return split;
  }

  // Groups grow with the tree, which keeps the report short, and shrink at its end, so that all workers end together.
  int64_t FilesPerGroup() const {
    if (most_bytes()) return kMostFilesInSizedGroup;
    const int64_t of_waiting = std::ssize(small_) / (4 * job_.workers);
    const int64_t of_listed = walk_ ? job_.progress.files_listed / (16 * job_.workers) : 0;
    return std::clamp<int64_t>(std::max(of_waiting, of_listed), 1, kMostFilesInGroup);
  }

  Split NextGroup() {
    const int64_t most_files = FilesPerGroup();
    const std::string_view first = small_.front().relative_key();
    Split split{.range = std::string(first.empty() ? "./" : first)};
    int64_t files = 0;
    do {
      split.estimated_bytes += small_.front().bytes();
      small_.front().AppendTo(split.condition);
      small_.pop_front();
    } while (++files < most_files && !small_.empty() &&
             split.estimated_bytes + small_.front().bytes() <= most_bytes().value_or(kPartBytes));
    if (files > 1) split.range += fmt::format(" and {} more", files - 1);
    split.condition.shrink_to_fit();
    return split;
  }

  const Job& job_;
  std::unique_ptr<Walk> walk_;  // Null once it has ended.
  StoreTraits limits_;
  std::deque<Item> small_;
  std::deque<Item> large_;
  FingerprintSet flat_names_;
  bool range_is_next_ = false;
};

// The bytes need not pass through here: the Writer has the stores copy them where they can.
class TreeReader final : public Reader {
 public:
  Status Read(const Split& split, const Emit& emit) override {
    for (std::string_view rest = split.condition; !rest.empty();) {
      const char* start = rest.data();
      const int64_t bytes = Item::TakeFrom(rest).bytes();
      ARROW_RETURN_NOT_OK(emit(WholeFile{{start, rest.data()}}));
      bytes_read_ += bytes;
    }
    return Status::OK();
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  int64_t bytes_read_ = 0;
};

class TreeSource final : public Source {
 public:
  explicit TreeSource(std::shared_ptr<const Job> job) : job_(std::move(job)) {}

  std::string name() const override { return job_->source_url(); }
  std::shared_ptr<arrow::Schema> schema() const override { return arrow::schema(arrow::FieldVector{}); }

  Result<Plan> MakePlan(const PlanRequest& /*request*/) override {
    WalkOptions options{.filter = job_->spec.source.filter,
                        .hidden = true,
                        .folders = !job_->flattens(),
                        .passed_over = job_->file_name.empty() ? job_->target_in_source : ""};
    // The sink must hear of files that are left out for their time, or it would delete their copies.
    if (job_->spec.tree.delete_extra) options.filter.modified_from_ns = options.filter.modified_until_ns = std::nullopt;
    ARROW_ASSIGN_OR_RAISE(auto walk, StartWalk(job_->from, job_->origin, options, job_->context));
    return Plan{.splits = std::make_unique<TreeSplits>(*job_, std::move(walk)),
                .split_count = -1,
                .method = "small files in groups and large files in ranges, cut while the listing runs",
                .consistency = "files"};
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<TreeReader>();
  }

 private:
  std::shared_ptr<const Job> job_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(std::shared_ptr<const Job> job) {
  return std::make_unique<TreeSource>(std::move(job));
}

}  // namespace towline::tree
