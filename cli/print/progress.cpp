#include "cli/print/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "cli/print/layout.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{200};
constexpr size_t kBarWidth = 20;
// Before this share, a guess at the time left would be wild.
constexpr double kLeastToGuess = 0.03;
// A log gets a line for each fifth of a job, but within these pauses, in seconds.
constexpr double kShareForALine = 0.2, kShortestPause = 10, kLongestPause = 300;

// A closed terminal is no reason to lose a run, so the result is not checked.
void write_error(const std::string& text) { std::fputs(text.c_str(), stderr); }

bool can_redraw() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

class Display {
 public:
  void show(const std::string& doing, double done) {
    const std::lock_guard lock(mutex_);
    const double now = base::steady_seconds();
    if (!started_) logged_at_ = started_.emplace(now);
    doing_ = printable(doing);
    // The guess stands while the job is no further, so that the time left runs down.
    if (std::exchange(done_, done) != done && done >= kLeastToGuess) {
      ends_at_ = *started_ + (now - *started_) / done;
    }
    if (doing.empty()) return erase();
    if (!is_live_) return log(now);
    if (ticker_.joinable()) return;
    draw();
    ticker_ = std::jthread([this](const std::stop_token& stop) { keep_drawing(stop); });
  }

  void write_above(const std::string& line) {
    const std::lock_guard lock(mutex_);
    erase();
    write_error(line + '\n');
  }

  void hide() {
    const std::lock_guard lock(mutex_);
    doing_.clear();
    erase();
  }

 private:
  // As in "42%, about 30 s left: racing full at ffn_down".
  std::string in_words() const {
    const double left = ends_at_ - base::steady_seconds();
    const std::string time = left < 1      ? ""
                             : left < 100  ? fmt::format(", about {:.0f} s left", left)
                             : left < 6000 ? fmt::format(", about {:.0f} min left", left / 60)
                                           : fmt::format(", about {:.1f} h left", left / 3600);
    return fmt::format("{:.0f}%{}: {}", 100 * done_, time, doing_);
  }

  void log(double now) {
    const bool is_further = done_ >= logged_done_ + kShareForALine;
    if (now - logged_at_ < (is_further ? kShortestPause : kLongestPause)) return;
    logged_at_ = now;
    logged_done_ = done_;
    write_error(in_words() + '\n');
  }

  void erase() {
    if (std::exchange(is_drawn_, false)) write_error("\r\x1b[K");
  }

  void draw() {
    if (doing_.empty()) return;
    const std::string filled(static_cast<size_t>(done_ * kBarWidth), '#');
    // A line that reached the last column would wrap, and could not be drawn over.
    const size_t width = std::min(width_of(STDERR_FILENO), kSummaryWidth) - 1;
    write_error(fmt::format("\r{:.{}}\x1b[K",
                            fmt::format("[{:.<{}}] {}", filled, kBarWidth, in_words()), width));
    is_drawn_ = true;
  }

  void keep_drawing(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::condition_variable_any timer;
    while (!timer.wait_for(lock, stop, kRedrawInterval, [&] { return stop.stop_requested(); })) {
      draw();
    }
    erase();
  }

  const bool is_live_ = can_redraw();
  std::mutex mutex_;
  std::string doing_;
  std::optional<double> started_;
  double done_ = 0, ends_at_ = 0, logged_at_ = 0, logged_done_ = 0;
  bool is_drawn_ = false;
  std::jthread ticker_;
};

Display& display() {
  static Display one;
  return one;
}

}  // namespace

void show_progress(const std::string& doing, double done) { display().show(doing, done); }

void hide_progress() { display().hide(); }

void write_above_progress(const std::string& line) { display().write_above(line); }

}  // namespace abba::cli
