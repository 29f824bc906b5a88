UPDATE events SET reading = $reading WHERE serial IN (SELECT serial FROM confirmed)
