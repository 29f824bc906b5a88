INSERT INTO removals (reading, reason, events) VALUES ($reading, $reason, $events)
