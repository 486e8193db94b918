// A place that holds files under keys. It knows no format.
#pragma once

#include <arrow/io/interfaces.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/context.h"
#include "core/location.h"

namespace towline {

// A key is a file's whole name in its store, byte for byte, with '/' between folders. In an account with buckets or
// containers it starts with that name, so the empty key is the account. On a file system it is a path. A folder's key
// ends in '/'.
struct Entry {
  std::string key;
  int64_t bytes = 0;        // Negative where the store cannot tell: see Store::OpenStream.
  int64_t modified_ns = 0;  // As the store lists it.
  std::string version;      // An ETag, where the store has one.

  bool is_folder() const { return key.empty() || key.ends_with('/'); }
};

// What a copy keeps beside the bytes. A store keeps what it has no place for in the file's metadata, where it has that
// ("mtime" as rclone writes it, "mode", "uid", "gid", "acl"), and reads it back from there, so a backup restores.
struct Attributes {
  struct Permissions {
    std::optional<uint32_t> mode;
    std::string owner;
    std::string group;
    std::string acl;  // In POSIX text form: "user:1000:r--,mask::r--".
  };

  std::optional<int64_t> modified_ns;

  // By lower-case name: content-type, content-encoding, content-language, content-disposition, cache-control.
  std::map<std::string, std::string> headers;
  std::map<std::string, std::string> metadata;  // The user's own.
  std::optional<Permissions> permissions;
};

struct StoreTraits {
  bool real_folders = false;  // Else a folder is a prefix, and an empty one a marker.
  bool deep_listing = false;  // List can give everything below a prefix at once.
  bool writable = true;
  int useful_requests = 16;      // How many to have under way at once by default.
  int64_t least_part_bytes = 1;  // For all parts but the last.
  int64_t most_part_bytes = int64_t{1} << 32;
  int64_t most_parts = int64_t{1} << 31;
};

struct ListPage {
  std::vector<Entry> entries;
  std::string next_page;  // Empty after the last.
};

enum class IfExists { kFail, kReplace };  // kFail gives Fault::kExists, atomically where the store can.

class Store;

// A file that nobody sees until Complete. Destroying it before then removes its parts, also once the run is stopped.
class Upload {
 public:
  virtual ~Upload() = default;

  // Parts are numbered from 0 in the order of their offsets. They may come in any order, from several threads at once,
  // and again after an error.
  virtual Status PutPart(int64_t number, int64_t offset, std::string_view bytes) = 0;

  // As PutPart, but the bytes do not pass through this machine. False where that is not possible from this store.
  virtual Result<bool> CopyPart(int64_t /*number*/, int64_t /*offset*/, int64_t /*bytes*/, Store& /*from*/,
                                const Entry& /*entry*/) {
    return false;
  }

  // Publishes parts 0 to `parts` - 1, of which there may be none. Safe to repeat after an error.
  virtual Status Complete(int64_t parts) = 0;
};

// Any thread may call it, many at once. Each call tries once: it classifies its error (kTransient, kThrottled,
// kExists), names the file's URL in it, and leaves trying again to Steadied (stores/steadied.h). Every wait has a
// timeout and ends when the run is stopped. A key that the store cannot hold exactly is refused.
class Store {
 public:
  virtual ~Store() = default;

  virtual StoreTraits traits() const = 0;

  // For messages and reports, and to tell whether two stores' keys are the same file. No secrets.
  virtual std::string UrlOf(std::string_view key) const = 0;

  // Files and folders whose keys start with `prefix`: those in the prefix's own folder, or with `deep` the files and
  // folder markers at any depth. A folder is never in its own listing. A missing folder, bucket or container has no
  // entries (Stat tells them apart); any other trouble is an error.
  virtual Result<ListPage> List(const std::string& prefix, bool deep, const std::string& page) = 0;

  // Empty where there is none. A folder exists if it is real, has a marker or has anything below it.
  virtual Result<std::optional<Entry>> Stat(const std::string& key) = 0;

  // Fills `out` from `offset`, which lie within the file. Fails where the file is no longer as `entry` says. Where
  // `attributes` is given it gets the file's own, without its permissions unless they come for free.
  virtual Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) = 0;

  // For many Reads of one file, which a store may keep open for them. It and `entry` outlive the result.
  using ReadRange = std::function<Status(int64_t offset, std::span<char> out)>;
  virtual Result<ReadRange> OpenRanges(const Entry& entry);

  // For a file whose size is not known, and which can only be read in order.
  virtual Result<std::shared_ptr<arrow::io::InputStream>> OpenStream(const Entry& entry);

  // Of a file or a folder.
  virtual Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) = 0;

  // A small file, which appears whole or not at all. Missing folders are made, but not buckets or containers.
  virtual Status Put(const std::string& key, std::string_view bytes, const Attributes& attributes,
                     IfExists if_exists) = 0;

  virtual Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key, const Attributes& attributes,
                                                      IfExists if_exists) = 0;

  // As Put, but the bytes do not pass through this process. False where that is not possible from this store.
  virtual Result<bool> CopyFrom(Store& /*from*/, const Entry& /*entry*/, const std::string& /*key*/,
                                const Attributes& /*attributes*/, IfExists /*if_exists*/) {
    return false;
  }

  // A real folder, a marker, or a bucket or container. One that exists only gets the attributes.
  virtual Status MakeFolder(const std::string& key, const Attributes& attributes) = 0;

  // Files, and folders that are empty, in the order given. A missing one is no error. Never a bucket or container.
  virtual Status Delete(std::span<const std::string> keys) = 0;

  // The store behind any wrappers, for CopyFrom and CopyPart to recognise their own kind.
  virtual Store& innermost() { return *this; }
};

// Where a store writes a file under a hidden name first: the `serial`th such name of this run, beside `key`.
std::string UnfinishedKey(std::string_view key, const RunContext& context, int64_t serial);

// Whether this is the key of a file that a killed run had not finished.
bool IsUnfinishedFile(std::string_view key);

// A store, and the key that a location names in it. That may be a folder, or hold wildcards.
struct Place {
  std::shared_ptr<Store> store;
  std::string key;
};

}  // namespace towline
