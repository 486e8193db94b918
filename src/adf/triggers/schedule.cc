#include "adf/triggers/calendar.h"
#include "adf/triggers/session.h"

namespace towline::adf {

Status RunSchedule(TriggerSession& session) {
  const TriggerOptions& options = session.options;
  ARROW_ASSIGN_OR_RAISE(const Recurrence recurrence,
                        At("recurrence", Recurrence::Parse(session.setting("recurrence"))));
  if (!options.from && (options.once || (options.to && *options.to <= session.now()))) {
    return BadUsage("a schedule does not make up for the past; say with --from where to start");
  }
  for (auto time = recurrence.Next(options.from.value_or(session.now())); time && (!options.to || *time < *options.to);
       time = recurrence.Next(*time + Ticks(1))) {
    const std::string text = TimeText(*time);
    if (!options.again && !session.Marked(text).is_null()) {
      ++session.totals.finished_before;
      continue;
    }
    const bool past = *time <= session.now();
    if (!past && options.once) break;
    if (!past) session.listener.note("the next run is at " + text);
    while (*time > session.now()) ARROW_RETURN_NOT_OK(session.AwaitChange(*time));
    // Runs that were meant to be hours apart are made up one after another.
    ARROW_RETURN_NOT_OK(session.AwaitRoom(past ? 1 : kMostOccasionsAtOnce));
    session.Fire({.key = text, .label = text, .event = {{"scheduledTime", text}}});
  }
  return Status::OK();
}

}  // namespace towline::adf
