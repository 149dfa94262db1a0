// The items that may have been in the pipeline at a time; `history` settles each. An item whose life is over
// has the number of digits of its length in `span`, so those that ended long before are never looked at.
// One that has come to rest has a span above 100, and is given only if `resting` asks for it.
WITH /*$at*/1767607200000000 AS at
CALL (at) {
    UNWIND [100] + range(0, 18) AS span
    MATCH (i:Item) USING INDEX SEEK i:Item(span, born)
    WHERE i.span = span AND i.born <= at
      AND i.born >= CASE WHEN span IN [0, 100] THEN -4611686018427387904 ELSE at - toInteger(10 ^ span) END
      AND (span IN [0, 100] OR i.ended > at OR i.written > at)
    RETURN i.id AS id
    UNION ALL
    UNWIND CASE WHEN /*$resting*/true THEN [100] ELSE [] END AS restless
    MATCH (i:Item) USING INDEX SEEK i:Item(span, born) WHERE i.span > restless AND i.born <= at
    RETURN i.id AS id
}
RETURN id
