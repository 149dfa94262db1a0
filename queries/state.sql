-- The items that may have been in the pipeline at a time; `history` settles each. An item whose life is over
-- has the number of digits of its length in `span`, so those that ended long before are never looked at.
-- One that has come to rest has a span above 100, and is given only if `resting` asks for it.
WITH RECURSIVE digits (span, length) AS (
    SELECT 1, 10 UNION ALL SELECT span + 1, length * 10 FROM digits WHERE span < 18
), asked (at) AS (SELECT /*$at*/1767607200000000)
SELECT i.id FROM asked CROSS JOIN digits d CROSS JOIN item i
WHERE i.span = d.span AND i.born BETWEEN at - d.length AND at AND (i.written > at OR i.ended > at)
UNION ALL
SELECT i.id FROM asked CROSS JOIN item i WHERE i.span IN (0, 100) AND i.born <= at
UNION ALL
SELECT i.id FROM asked CROSS JOIN item i WHERE /*$resting*/1 AND i.span > 100 AND i.born <= at
