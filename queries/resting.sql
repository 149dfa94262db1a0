-- Of the items with these spans, those with the lowest ids: each with its first write, and its last write or end.
SELECT i.id, i.span, i.born, max(i.written, coalesce(i.ended, i.written)) AS since
FROM json_each(/*$spans*/'[0, 101]') wanted CROSS JOIN item i ON i.span = wanted.value
WHERE i.born IS NOT NULL ORDER BY i.id LIMIT /*$limit*/100
