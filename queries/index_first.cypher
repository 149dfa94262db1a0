// For each range of the side index, by its number: its first keys and their values, within the bounds that are given.
WITH /*$ranges*/[['l', 'm']] AS ranges, /*$at_most*/null AS at_most, /*$above*/null AS above
UNWIND range(0, size(ranges) - 1) AS number
WITH number, at_most, above, ranges[number][0] AS low, ranges[number][1] AS high
CALL (low, high, at_most, above) {
    MATCH (x:ProvhouseIndex) USING INDEX SEEK x:ProvhouseIndex(key)
    WHERE x.key >= low AND x.key < high AND (at_most IS NULL OR x.value <= at_most)
      AND (above IS NULL OR x.value > above)
    RETURN x.key AS key, x.value AS value ORDER BY x.key LIMIT /*$limit*/10
}
RETURN number, key, value
