#include "engine/duckdb_api.h"

#include <dlfcn.h>

namespace towline::duckdb {
namespace {

Result<Api> FindFunctions() {
  const auto unavailable = [] {
    return Failure("cannot load DuckDB 1.5, which --where needs for files: {}", dlerror());
  };
  void* library = dlopen("libduckdb.so", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return unavailable();
  Api api;
#define TOWLINE_FIND(name, ...)                                                     \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, "duckdb_" #name)); \
  if (api.name == nullptr) return unavailable();
  TOWLINE_DUCKDB_FUNCTIONS(TOWLINE_FIND)
#undef TOWLINE_FIND
  return api;
}

}  // namespace

const Result<Api>& LoadApi() {
  static const Result<Api> api = FindFunctions();
  return api;
}

Result<Sandbox> Sandbox::Open(const Api& api) {
  constexpr std::array<std::array<const char*, 2>, 5> kSettings = {{{"threads", "1"},
                                                                    {"autoinstall_known_extensions", "false"},
                                                                    {"autoload_known_extensions", "false"},
                                                                    {"temp_directory", ""},
                                                                    {"enable_external_access", "false"}}};
  // These two would come from the environment.
  constexpr const char* kSetUp = "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET lock_configuration = true";

  Owned config(nullptr, {api.destroy_config});
  Sandbox sandbox{Owned(nullptr, {api.close}), Owned(nullptr, {api.disconnect})};
  bool ok = api.create_config(std::out_ptr(config)) == kSuccess;
  for (const auto& [name, value] : kSettings) ok = ok && api.set_config(config.get(), name, value) == kSuccess;
  ok = ok && api.open_ext(nullptr, std::out_ptr(sandbox.database), config.get(), nullptr) == kSuccess;
  ok = ok && api.connect(sandbox.database.get(), std::out_ptr(sandbox.connection)) == kSuccess;
  ok = ok && api.query(sandbox.connection.get(), kSetUp, nullptr) == kSuccess;
  if (!ok) return Failure("cannot start DuckDB, which --where needs for files");
  return sandbox;
}

}  // namespace towline::duckdb
