"""What a MAC works with in a run: schedules, transceivers, hops, frames and the log."""
