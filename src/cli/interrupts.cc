#include "cli/interrupts.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "engine/stopwatch.h"

namespace towline::cli {
namespace {

constexpr int kWorkDone = SIGUSR2;

// One key press can arrive twice, from the terminal and from a wrapper such as timeout or sudo.
constexpr double kSecondsBetweenPresses = 0.3;

sigset_t AwaitedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, kWorkDone}) sigaddset(&signals, signal);
  struct sigaction on_hangup{};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // It is ignored under nohup.
  return signals;
}

}  // namespace

void RunInterruptibly(const std::function<void(std::stop_token)>& work, const std::function<void()>& tick) {
  // A closed pipe and a file size limit become errors of the write, which are cleaned up after.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const sigset_t signals = AwaitedSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::atomic<bool> done = false;
  std::jthread worker([&, waiter = pthread_self()](const std::stop_token& stop) {
    work(stop);
    done = true;
    pthread_kill(waiter, kWorkDone);
  });
  Stopwatch since_first_press;
  while (!done) {
    constexpr timespec kTick{.tv_nsec = 100'000'000};
    const int signal = sigtimedwait(&signals, nullptr, &kTick);
    if (signal < 0) {
      tick();
    } else if (signal != kWorkDone && worker.request_stop()) {
      since_first_press = {};
    } else if (signal == SIGINT && since_first_press.seconds() > kSecondsBetweenPresses) {
      ::_exit(kExitInterrupted);
    }
  }
}

}  // namespace towline::cli
