import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { createPods, type Installation, type Tenants } from '../installation.ts';

/** A tenant far from its limit, whose pods are admitted by every mix of old and new functions that will have them. */
export async function growingTenant({ one }: Installation): Promise<Tenants> {
  const { name, namespace } = await one.createTenant({ hard: { pods: 10_000 } }, { name: 'growing' });
  return {
    create: ({ one }) => createPods(one, namespace, 1),

    async expectWhole({ one }) {
      const { length } = await one.pods(namespace);
      expect(length).toBeGreaterThan(0);
      await eventually(async () => expect((await one.status(name)).used).toEqual({ pods: String(length) }));
    },

    // A limit just above its usage shows that each of those pods is charged exactly once.
    async expectWorking({ one }) {
      const { length } = await one.pods(namespace);
      await one.applyQuota(name, { hard: { pods: length + 1 } });
      await one.settled(name, { pods: String(length) });
      expect(await createPods(one, namespace, 3)).toBe(1);
    },
  };
}
