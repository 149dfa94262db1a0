-- Those of the items that concern the side index: whether each has so many links, its span and its lanes.
SELECT * FROM (
    SELECT i.id, (SELECT 1 FROM link WHERE item = i.n LIMIT 1 OFFSET /*$links*/128) IS NOT NULL AS is_long, i.span,
           (SELECT x.value FROM side_index x WHERE x.key = 'l' || i.id) AS lanes
    FROM json_each(/*$items*/'["rating:42"]') wanted CROSS JOIN item i ON i.id = wanted.value
) WHERE is_long OR span >= 100 OR lanes IS NOT NULL
