#include "adf/run/stand_in.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "adf/connect/services.h"
#include "engine/stopwatch.h"

namespace towline::adf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostOutputBytes = 16 << 20;
constexpr size_t kQuotedErrorBytes = 2000;
constexpr double kSecondsToEnd = 3;

// Nameless files, where pipes would have to be served while the program runs.
struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using Scratch = std::unique_ptr<std::FILE, Close>;
using Streams = std::array<Scratch, 3>;

Result<Streams> MakeStreams(const std::string& input) {
  Streams streams;
  for (Scratch& stream : streams) {
    stream.reset(std::tmpfile());
    if (!stream) return SystemError("create", "a temporary file");
    ::fcntl(::fileno(stream.get()), F_SETFD, FD_CLOEXEC);
  }
  std::FILE* file = streams[STDIN_FILENO].get();
  if (std::fwrite(input.data(), 1, input.size(), file) != input.size() || std::fseek(file, 0, SEEK_SET) != 0) {
    return SystemError("write", "a temporary file");
  }
  return streams;
}

std::string Tail(const Scratch& stream, size_t most_bytes) {
  const int descriptor = ::fileno(stream.get());
  const off_t size = std::max<off_t>(::lseek(descriptor, 0, SEEK_END), 0);
  std::string text(std::min<size_t>(size, most_bytes), '\0');
  text.resize(std::max<ssize_t>(::pread(descriptor, text.data(), text.size(), size - std::ssize(text)), 0));
  return std::string(Trimmed(text));
}

// In a process group of its own, so that ending it ends what it has started.
Result<pid_t> Spawn(std::vector<std::string> command, const Streams& streams) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < std::ssize(streams); ++number) {
    posix_spawn_file_actions_adddup2(&actions, ::fileno(streams[number].get()), number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  const int error = posix_spawnp(&process, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return SystemError("start", command[0]);
  return process;
}

Result<int> AwaitEnd(pid_t process, const std::stop_token& stop) {
  std::optional<Stopwatch> since_asked;
  int status = 0;
  for (auto pause = 1ms;; pause = std::min(pause * 2, 50ms)) {
    const pid_t ended = ::waitpid(process, &status, WNOHANG);
    if (ended < 0) return SystemError("wait for", "the command");
    if (ended == process) return since_asked ? Result<int>(Stopped()) : status;
    if (stop.stop_requested() && !since_asked) {
      since_asked.emplace();
      ::kill(-process, SIGTERM);
    } else if (since_asked && since_asked->seconds() > kSecondsToEnd) {
      ::kill(-process, SIGKILL);
    }
    std::this_thread::sleep_for(pause);
  }
}

Result<Json> RunCommand(const ActivityCall& call, const Json& command) {
  ARROW_ASSIGN_OR_RAISE(const Json properties, Evaluate(Member(call.activity, "typeProperties"), call.scope));
  const Json input = {{"name", Member(call.activity, "name")},
                      {"type", Member(call.activity, "type")},
                      {"runId", call.run_id},
                      {"typeProperties", properties}};
  ARROW_ASSIGN_OR_RAISE(const Streams streams, MakeStreams(JsonText(input) + "\n"));
  ARROW_ASSIGN_OR_RAISE(const pid_t process, Spawn(command.get<std::vector<std::string>>(), streams));
  ARROW_ASSIGN_OR_RAISE(const int status, AwaitEnd(process, call.stop));
  if (status != 0) {
    std::string complaint = call.services.Scrub(Tail(streams[STDERR_FILENO], kMostOutputBytes));
    complaint.erase(0, complaint.size() - std::min(complaint.size(), kQuotedErrorBytes));
    return Failure("{} ended with {} {}{}{}", AsText(command[0]), WIFEXITED(status) ? "status" : "signal",
                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), complaint.empty() ? "" : ": ",
                   complaint);
  }
  const std::string printed = Tail(streams[STDOUT_FILENO], kMostOutputBytes);
  const std::string_view last_line = std::string_view(printed).substr(printed.rfind('\n') + 1);
  for (const std::string_view text : {std::string_view(printed), last_line}) {
    if (Result<Json> parsed = ParseJson(text); parsed.ok() && parsed->is_object()) return parsed;
  }
  return printed.empty() ? Json::object() : Json{{"runOutput", last_line}};
}

}  // namespace

bool IsStandIn(const Json& binding) {
  return FindMember(binding, "command") != nullptr || FindMember(binding, "output") != nullptr;
}

ActivityResult RunStandIn(const ActivityCall& call) {
  ActivityResult result;
  if (const Json* command = FindMember(call.binding, "command")) {
    Result<Json> printed = RunCommand(call, *command);
    if (!printed.ok()) return {.status = printed.status()};
    result.output = *std::move(printed);
  }
  if (const Json* output = FindMember(call.binding, "output")) result.output = *output;
  return result;
}

}  // namespace towline::adf
