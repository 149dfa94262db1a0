-- For each range of the side index, by its number: its first keys and their values, within the bounds that are given.
SELECT wanted.key AS number, x.key, x.value FROM json_each(/*$ranges*/'[["l", "m"]]') wanted CROSS JOIN side_index x
WHERE x.key IN (
    SELECT y.key FROM side_index y
    WHERE y.key >= json_extract(wanted.value, '$[0]') AND y.key < json_extract(wanted.value, '$[1]')
      AND (/*$at_most*/NULL IS NULL OR y.value <= /*$at_most*/NULL)
      AND (/*$above*/NULL IS NULL OR y.value > /*$above*/NULL)
    ORDER BY y.key LIMIT /*$limit*/10
)
