type Member = { name: string; parent?: string | undefined };

/** `lasts` says, for each level below the root, whether the quota on the way there is its parent's last child. */
export type TreeNode<Quota> = { quota: Quota; lasts: readonly boolean[] };

/**
 * Each quota once, below its parent. One whose parent is not among them is a root, and so is one quota of each circle.
 * With `root`, only that quota and those below it.
 */
export function inTreeOrder<Quota extends Member>(quotas: readonly Quota[], root?: string): TreeNode<Quota>[] {
  const byName = new Map(quotas.map((quota) => [quota.name, quota]));
  const children = Map.groupBy(quotas, ({ parent }) => parent);
  const nodes = new Map<string, TreeNode<Quota>>();

  function topOf(start: Quota): Quota {
    const passed = new Set<Quota>();
    let quota = start;
    while (!passed.has(quota)) {
      passed.add(quota);
      quota = byName.get(quota.parent ?? '') ?? quota;
    }
    return quota;
  }

  for (const start of quotas.filter(({ name }) => root === undefined || name === root)) {
    if (nodes.has(start.name)) continue;
    const stack: TreeNode<Quota>[] = [{ quota: root === undefined ? topOf(start) : start, lasts: [] }];
    for (let node = stack.pop(); node !== undefined; node = stack.pop()) {
      const { quota, lasts } = node;
      nodes.set(quota.name, node);
      const below = (children.get(quota.name) ?? []).filter(({ name }) => !nodes.has(name));
      stack.push(...below.reverse().map((child, index) => ({ quota: child, lasts: [...lasts, index === 0] })));
    }
  }
  return [...nodes.values()];
}
