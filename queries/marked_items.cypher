// Those of the items that concern the side index: whether each has so many links, its span and its lanes.
UNWIND /*$items*/['rating:42'] AS id
MATCH (i:Item {id: id}) USING INDEX SEEK i:Item(id) WHERE i.span IS NOT NULL
OPTIONAL MATCH (lanes:ProvhouseIndex {key: 'l' + id}) USING INDEX SEEK lanes:ProvhouseIndex(key)
WITH id, i.span AS span, lanes.value AS lanes,
     COUNT { (i)-[:WRITTEN_BY|ENDED_BY|READ]-() } > /*$links*/128 AS is_long
WHERE is_long OR span >= 100 OR lanes IS NOT NULL
RETURN id, is_long, span, lanes
