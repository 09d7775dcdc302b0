/** Every kind of finding, with the promise that it breaks. */
export const KINDS = {
  overshoot: 'A pod was admitted past a limit',
  'never-at-rest': 'A quota did not become Ready, its status did not agree with the pods, or another finding lasted',

  'guarantee-refused': 'A team with Guaranteed=True was refused that room by its own quota or by its parent',
  'guarantee-lost-above-parent': 'A team with Guaranteed=True was refused that room at a level above its parent',

  'waits-though-it-fits': 'A pod stayed gated although it fitted, and no older pod lacked what it needs',
  'gated-without-quota': 'A pod stayed gated although no quota covered it',
  'room-kept-for-blocked-pod': 'Room was kept for an older pod that another limit or a budget held back too',
  'room-kept-in-vain': 'Room was kept for an older pod, although no pod that runs to completion held the rest',
  'group-started-in-part': 'Some pods of a job that needs them all at once were released, and the others were not',
  'groups-deadlocked': 'Jobs that were started in part each held room that another needed',
  'job-never-finished': 'A job that fitted had not finished by the end of the day',

  'init-container-ends-run': 'A pod with an init container lost its hours when it was evicted or lost its node',
  'outstayed-grace-metered-later': 'A pod that outstayed its deletion grace was charged for that time once it went',
  'new-namespace-undercounted': 'The first hours of a new namespace were not metered',
  'move-metered-late': 'Hours went on to the old quota after a namespace or quota had moved or gone',
  'move-rewrites-hours': 'Moving a namespace or a quota changed hours from before the move',
  'class-edit-adds-hours': 'An edit of a node class charged it with earlier hours on other nodes',
  'class-edit-erases-hours': 'An edit of a node class took earlier hours from it, or from its budget',
  'budget-edit-erases-spending': "An edit of a budget's period or time zone lowered what it had spent",
  'time-zone-edit-moves-hours': 'An edit of a time zone moved earlier hours to another day',
  'node-change-rewrites-hours': 'Relabelling or losing a node moved earlier hours between classes',
  'hours-unexplained': 'The meter differs from the watch, and nothing that happened accounts for it',
  'total-inexact': "A whole day's total is further from the watch's than the pods' timestamps can explain",
} as const;

export type Kind = keyof typeof KINDS;
export type Finding = { kind: Kind; evidence: string };

/** What a judge found, and how many cases it looked at. */
export type Judgement = { findings: Finding[]; cases: number };
