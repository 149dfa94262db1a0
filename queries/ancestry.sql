-- In one row, what a backtrack from these items is likely to ask for. It has four lists:
-- 1. The nearest items that they may have come from, each with whether its reads are given. That is so for the given
--    items alone. An item with more than `most` writes and ends is left out, and so are more than `most` reads.
-- 2. The rows of `history` for those items.
-- 3. The rows of `inputs` for their writes.
-- 4. The receipts in `addresses` of those events. Unless `all_receipts`, that of a plain file is left out if nothing
--    was ever sent to it or to a folder above it.
WITH RECURSIVE reached (n) AS (
    SELECT i.n FROM json_each(/*$items*/'["film:1"]') wanted CROSS JOIN item i ON i.id = wanted.value
    UNION
    SELECT far.item FROM reached
    CROSS JOIN link near ON near.item = reached.n AND near.role = 0
    CROSS JOIN link far ON far.event = near.event AND far.role = 2
    WHERE NOT EXISTS (SELECT 1 FROM link WHERE item = reached.n AND role < 2 LIMIT 1 OFFSET /*$most*/50)
    LIMIT /*$limit*/400
), short AS MATERIALIZED (
    SELECT n, id, kind,
           EXISTS (SELECT 1 FROM json_each(/*$items*/'["film:1"]') WHERE value = item.id)
               AND NOT EXISTS (SELECT 1 FROM link WHERE item = n AND role = 2 LIMIT 1 OFFSET /*$most*/50) AS reads
    FROM reached CROSS JOIN item USING (n)
    WHERE NOT EXISTS (SELECT 1 FROM link WHERE item = n AND role < 2 LIMIT 1 OFFSET /*$most*/50)
), written (position) AS MATERIALIZED (
    SELECT DISTINCT l.event FROM short CROSS JOIN link l ON l.item = short.n AND l.role = 0
)
SELECT
    (SELECT json_group_array(json_array(id, reads)) FROM short),
    (SELECT json_group_array(json_array(e.position, e.key, e.type, c.id, e.time, e.start, e.pipeline, e.failed, e.ordinal,
                                        e.session, i.id, i.kind, l.role, l.flags, l.inferred))
     FROM short i
     CROSS JOIN link l ON l.item = i.n AND l.role <= 1 + i.reads
     CROSS JOIN event e ON e.position = l.event
     CROSS JOIN component c ON c.n = e.component),
    (SELECT json_group_array(json_array(l.event, i.id, l.role, l.flags, l.inferred))
     FROM written CROSS JOIN link l ON l.event = written.position AND l.role = 2 CROSS JOIN item i ON i.n = l.item),
    (SELECT json_group_array(json_array(a.position, a.role, a.item, a.address, a.time, a.flags, a.host, a.clock, a.ordinal))
     FROM written CROSS JOIN address a ON a.position = written.position AND a.role = 1
     WHERE /*$all_receipts*/0 OR a.flags OR EXISTS (
         -- Trimming every character but the slash takes off the last part of the path.
         WITH RECURSIVE above (address) AS (
             SELECT a.address
             UNION ALL
             SELECT substr(address, 1, length(rtrim(address, replace(address, '/', ''))) - 1) FROM above
             WHERE address LIKE '%://%/%'
         )
         SELECT 1 FROM above CROSS JOIN address sent INDEXED BY address_time
             ON sent.role = 0 AND sent.address = above.address
     ))
