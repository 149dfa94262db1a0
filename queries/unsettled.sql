-- Some of the items that have a write with a time, whose life may not be over, and that were not put to rest.
-- The columns are those of `resting`.
SELECT id, span, born, max(written, coalesce(ended, written)) AS since
FROM item WHERE span = 0 AND born IS NOT NULL LIMIT /*$limit*/100
