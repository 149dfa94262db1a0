// Some of the items that have a write with a time, whose life may not be over, and that were not put to rest.
// The columns are those of `resting`.
MATCH (i:Item) USING INDEX SEEK i:Item(span, born) WHERE i.span = 0 AND i.born IS NOT NULL
RETURN i.id AS id, 0 AS span, i.born AS born, CASE WHEN i.ended > i.written THEN i.ended ELSE i.written END AS since
LIMIT /*$limit*/100
