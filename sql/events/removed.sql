SELECT coalesce(sum(events), 0)::BIGINT FROM removals
