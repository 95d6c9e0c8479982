// Chooses the part of a graph to draw, and puts it in columns.

// Returns the ids of the seeds, then of all that they need, then of what needs them directly.
export function around(seeds, edges) {
  const from = Map.groupBy(edges, (edge) => edge.from);
  const start = new Set(seeds);
  const reached = new Set(seeds);
  for (const id of reached) for (const edge of from.get(id) ?? []) reached.add(edge.to);
  for (const edge of edges) if (start.has(edge.to)) reached.add(edge.from);
  return [...reached];
}

// Returns columns of ids, each to the left of what it needs. Needs to start and stop may form cycles, and the edge
// that closes one is left to point backwards.
export function columnsOf(ids, edges) {
  const from = Map.groupBy(edges, (edge) => edge.from);
  const to = Map.groupBy(edges, (edge) => edge.to);
  const heights = new Map();
  function height(id) {
    if (!heights.has(id)) {
      heights.set(id, -1);
      heights.set(id, 1 + Math.max(-1, ...(from.get(id) ?? []).map((edge) => height(edge.to))));
    }
    return heights.get(id);
  }
  const columns = [...Map.groupBy(ids, height)].sort(([a], [b]) => b - a).map(([, column]) => column);

  // Edges cross less when each vertex lies near the mean of those that need it.
  const places = new Map();
  function pull(id) {
    const known = (to.get(id) ?? []).map((edge) => places.get(edge.from)).filter((place) => place !== undefined);
    return known.length ? known.reduce((a, b) => a + b) / known.length : 1;
  }
  for (const column of columns) {
    const pulls = new Map(column.map((id) => [id, pull(id)]));
    column.sort((a, b) => pulls.get(a) - pulls.get(b));
    column.forEach((id, i) => places.set(id, (i + 0.5) / column.length));
  }
  return columns;
}
