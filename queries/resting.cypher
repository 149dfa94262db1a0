// Of the items with these spans, those with the lowest ids: each with its first write, and its last write or end.
UNWIND /*$spans*/[0, 101] AS span
MATCH (i:Item) USING INDEX SEEK i:Item(span, born) WHERE i.span = span AND i.born IS NOT NULL
RETURN i.id AS id, span, i.born AS born, CASE WHEN i.ended > i.written THEN i.ended ELSE i.written END AS since
ORDER BY id LIMIT /*$limit*/100
