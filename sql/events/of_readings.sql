SELECT serial FROM events WHERE reading IN (SELECT unnest($readings::INTEGER[]))
