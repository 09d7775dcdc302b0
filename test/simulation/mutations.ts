// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the patterns quote source code.
// Each rule that the protocol rests on, with an edit that breaks it.

export type Edit = { file: string; find: string; put: string };
/** `byContract`: the rule lives in the DynamoDB store, which the contract suite checks and the simulator never runs. */
export type Mutation = { rule: string; edits: Edit[]; byContract?: boolean };

const inFile =
  (file: string) =>
  (find: string, put: string): Edit => ({ file, find, put });
const inLedger = (name: string) => inFile(`shared/quota/ledger/${name}.ts`);

const audit = inLedger('relist-cluster');
const bursts = inLedger('bursts');
const grant = inLedger('grant');
const enrol = inLedger('enrol');
const mirrorRoom = inLedger('mirror-room');
const mirrors = inFile('shared/quota/reconcile/mirrors.ts');
const syncMirror = inFile('shared/quota/reconcile/sync-mirror.ts');
const move = inLedger('move');
const objects = inLedger('observed-objects');
const otherReviews = inLedger('other-reviews');
const denialNotes = inLedger('denial-notes');
const chain = inLedger('tree/chain');
const pacing = inLedger('pacing');
const rivals = inLedger('rivals');
const records = inLedger('quota-records');
const publish = inLedger('publish');
const recount = inLedger('recount');
const relist = inLedger('relist');
const reserve = inLedger('reserve');
const settle = inLedger('settle');
const sumObjects = inLedger('sum-objects');
const verify = inLedger('verify-holds');
const settlement = inFile('shared/quota/ledger/settlement.ts');
const dynamo = inFile('shared/quota/table/dynamo-store.ts');

const rule = (name: string, ...edits: Edit[]): Mutation => ({ rule: name, edits });

const PUT_HOLD = "await context.store.put('hold', hold);";
const READ_LEDGER = 'const ledger = await readLedger(context, id);';
const READ_HOLDS = "const found = await ofMembers(context, 'hold', ledger);";
const READ_SUBTOTALS = "const stored = await ofMembers(context, 'subtotal', ledger);";
const READ_PARTS = 'const reading = await sumObjects(context, record, identity, old, touched);';
const READ_OBJECT = 'const object = await cluster.readObject(hold.resource, hold.namespace, hold.name);';
const READ_OBJECTS = "await readHistory(context.store, { cluster: context.cluster.id, namespace: 'a', spread: true })";
const LIST = 'const listing = await context.cluster.listObjects(resource, namespace);';
const CORRECT = 'await context.store.applySettlement(ledger, settlement)';

const ADMISSION = [
  rule('A1 own token', inLedger('holds')('+ context.random()', '+ uid + baseRv')),
  rule('A2 before A3', grant(PUT_HOLD, ''), grant('    return result;', `${PUT_HOLD} return result;`)),
  rule('A3 generation', publish('{ generation: context.random(),', '{ generation: id,')),
  rule(
    'A4 no subtracting',
    grant(
      'await settle(context, ledger.id);',
      'await context.store.charge(ledger, charges.map(({ index, add }) => ({ index, add: -add })), terms.maxHolds, context.now());',
    ),
  ),
  rule('Only a grant rests on a cached membership', reserve('if (!fresh) return undefined;', '')),
  rule('An old cached membership is read again', reserve(' || !isRecent(context, membership)', '')),
  rule('A closed ledger grants nothing', reserve('!membership.ledger.open || ', '')),
];

const REFUSALS = [
  rule('Pacing: a source waits for its holds', reserve('if (pause !== undefined) return pause;', '')),
  rule('Pacing: a grant with no reads counts the holds', pacing('holds: share / add', 'holds: maxHolds')),
  rule(
    'Pacing: stands aside without events',
    pacing('!eventsFlow(context, heartbeat, request.resource)', '!heartbeat'),
  ),
  rule('Pacing: many owners share half', pacing('.size >= MANY_OWNERS', '.size < 0')),
  rule('Pacing: a client with no owner', pacing('olderThan(USUALLY_SEEN_MS, own)', '[]')),
  rule(
    'Overlap: a grant waits for the others',
    chain('return awaitOtherGrants(context, caches, others, request, granted)', 'return undefined'),
  ),
  rule('Overlap: so does one far from the limit', reserve('? await othersOf(review, membership) : []', '? [] : []')),
  rule(
    'Overlap: so does the first in an empty ledger',
    reserve(
      '? grantBesideOthers(review, membership, terms, await othersOf(review, membership))',
      '? grantBesideOthers(review, membership, terms, [])',
    ),
  ),
  rule('Overlap: a refusal leaves a note', denialNotes('request.dryRun || !isToBeNoted(outcome)', 'true')),
  rule('Overlap: an earlier try of an update is no denial', denialNotes('note.at < (request.at ?? 0)', 'false')),
  rule('Overlap: a silent quota pauses the request', otherReviews('request)) ?? paused', 'request)) ?? undefined')),
  rule('Overlap: a pending hold is no grant', otherReviews(' && !pending', '')),
  rule("Overlap: the others' parents are waited for", otherReviews('[...own, ...above]', 'own')),
  rule('Overlap: a hold is taken back only with a refusal', chain('{ review: own.review, outcome: byOthers }', 'own')),
  rule(
    'Reserve: a pod that was never seen on a node may have run',
    inLedger('budgets/flows')('unseenSpans(pod, window) :', '[] :'),
  ),
  rule(
    'Reserve: so may the pod of an old hold',
    inLedger('verify-holds')('await unseenPod(context, record, hold)', 'undefined'),
  ),
  rule(
    'Rivals: the object with the name is one',
    reserve('(!short && (await isTaken(context, member, request)))', 'false'),
  ),
  rule('Rivals: a hold on the name is one', reserve('onName(sample.holds, request).length', '0')),
  rule('Bursts: a late hold ends one', bursts('at - ledger.heldSince <= lateMs', 'true')),
  rule('Bursts: a controller is still paced', bursts('owner !== undefined || ', '')),
  rule('Bursts: one of a few looks for rivals afterwards', grant('|| hasManyHolds(context, charged)', '|| true')),
  rule(
    'Bursts: taken names are looked for first',
    bursts('!exceedsShare({ counters: atRest }, charges, used)', 'true'),
  ),
  rule('Rivals: earlier settles are defeated', settle('!forGrant && changesNothing', 'changesNothing')),
  rule('Rivals: what is lacking is charged', rivals('lacking > 0n ? lacking : 0n', '0n')),
  rule(
    'Rivals: the limit still binds',
    rivals('atMost === undefined ? undefined : atMost + add - excess', 'undefined'),
  ),
  rule(
    'Rivals: an object is taken off only with its sum',
    inLedger('contested-names')('(grown > 0n ? grown : 0n)', '0n'),
  ),
  rule(
    "Rivals: only the object's own size is shared",
    settlement('largest([excess])', 'objects.length > 0 ? 0n : excess'),
  ),
];

const inWaiting = (name: string) => inFile(`shared/quota/waiting/${name}.ts`);
const plan = inWaiting('plan');
const WAITING = [
  rule(
    'Waiting: a release is charged',
    inFile('shared/quota/usage/scoped-usage.ts')(
      'measure(limit, [before])',
      'measure(limit, [before, ...onceReleased([before])])',
    ),
  ),
  rule('Waiting: a pod that can never fit is denied', inLedger('check-limits')('tooSmall.length > 0', 'false')),
  rule('Waiting: maxWaiting', inFile('shared/quota/spec/limits.ts')("enforced && spec.whenFull === 'Wait'", 'false')),
  rule(
    "Waiting: a fleet's quota that only warns needs room too",
    plan('({ ledger }) => enforced.has(ledger)', "({ member }) => member.mode === 'Enforce'"),
  ),
  rule(
    'Waiting: the next entry is checked',
    inFile('shared/quota/waiting/release.ts')("plan.every(({ kind }) => kind !== 'fits')", 'false'),
  ),
  rule('Waiting: a late event takes no entry away', inLedger('waiters')('stored && isReleasable(stored)', 'false')),
  rule('Waiting: priority comes first', plan('b.priority - a.priority || ', '')),
  rule('Waiting: the oldest comes next', plan('a.since - b.since', 'b.since - a.since')),
  rule('Waiting: smaller pods pass for a while', plan('now - waiter.since >= passingMs', 'true')),
  rule('Waiting: and then no longer', plan('now - waiter.since >= passingMs', 'false')),
  rule('Waiting: a refused pod is passed over', plan('isPassedOver(waiter, now)', 'false')),
  rule(
    'Waiting: every quota of a namespace is planned for',
    inWaiting('queues')(
      'records.filter((record) => selects(record, labels) && !isFreedFrom(record))',
      'records.slice(0, 1)',
    ),
  ),
  rule(
    "Waiting: other clusters' pods have their turn",
    inWaiting('queues')('if (member !== undefined)', 'if (member?.cluster === context.cluster.id)'),
  ),
  rule(
    'Waiting: a namespace that leaves is released',
    inLedger('apply-changes')('if (stored?.unselected)', 'if (false)'),
  ),
  rule(
    "Waiting: a deleted quota's pods are released",
    inFile('shared/quota/reconcile/quota.ts')(
      'loadMs);\n    await releaseLeftBehind(deps, context, name);',
      'loadMs);',
    ),
  ),
  rule(
    'Waiting: the audit releases',
    inFile('shared/quota/reconcile/audit.ts')('settled.filter(hasWaitingPods)', '[]'),
  ),
  rule('Waiting: a relist repairs the queue', audit('repairQueue(context, place)', 'Promise.resolve()')),
];

const inTree = (name: string) => inLedger(`tree/${name}`);
const guarantees = inTree('guarantees');
const TREES = [
  rule('Trees: a review charges every level', chain('membership?.member.ancestors ?? []', '[]')),
  rule('Trees: a refusal keeps no room', chain('refusal ? attempts.filter(isAllowed) : []', '[]')),
  rule(
    'Trees: the ledger says whom to charge',
    publish('ancestors?.map(({ quota, branch, failsOpen }) => [quota, branch, failsOpen]),', ''),
  ),
  rule("Trees: a parent's review follows its child's", chain('first?.member.hasChildren && ', 'false && ')),
  rule(
    'Trees: it follows only a review that has allowed the request',
    inTree('follow')(
      'if (leaders.length === 0) return undefined;',
      "if (leaders.length === 0) return { kind: 'allowed' };",
    ),
  ),
  rule('Trees: a parent that is gone limits nothing', reserve('if (request.branch && ', 'if (false && ')),
  rule(
    "T2 a parent counts its children's namespaces",
    inLedger('selection')(' || branchOf(record, namespace) !== undefined', ''),
  ),
  rule(
    "T3 a child's webhook covers its parents' limits",
    enrol('const charged = chargedLevels(above);', 'const charged = [];'),
  ),
  rule(
    'T4 the holds are carried',
    inTree('lineage')('levels.length === 0 ? [] : await readAt', 'true ? [] : await readAt'),
  ),
  rule('T4 the usage is carried', inLedger('count')('for (const ancestor of above)', 'for (const ancestor of [])')),
  rule(
    'T4 the parent charges what was carried',
    enrol('ancestor.applied.ledger, ancestor, true)', 'ancestor.applied.ledger, ancestor, false)'),
  ),
  rule(
    'A count tells the event path again',
    enrol(
      'await bumpQuotaListVersion(context, start.clusterName)',
      'if (above.length > 0) await bumpQuotaListVersion(context, start.clusterName)',
    ),
  ),
  rule(
    'A relist renews the cached lists',
    inLedger('relist-cluster')('await bumpQuotaListVersion(context, context.cluster.name).catch(note);', ''),
  ),
  rule('T5 a former parent lets go', enrol('enrolment = await leaveFormerAncestors(context, enrolment)', '{}')),
  rule('Trees: a parent is Ready once its children follow', enrol('lagging.length === 0 ?', 'true ?')),
  rule(
    'Guarantees: siblings share only the rest',
    guarantees('remainder(hardAt(limit, time), ...amounts)', 'hardAt(limit, time)'),
  ),
  rule(
    "Guarantees: a child's own is not shared room",
    guarantees("if (limit.role === 'shared') return beyond;", "if (limit.role === 'shared') return growth;"),
  ),
  rule(
    'Guarantees: only what a guarantee is charged leaves the shared room',
    guarantees('smaller(charged, needed)', 'needed'),
  ),
  rule('Guarantees: a subtotal names its child', recount('...identity, ...selection,', '...identity,')),
  rule(
    'Grants: a cached ledger is read by the clock',
    reserve('ledgerAt(membership.ledger, context.now())', 'membership.ledger'),
  ),
  rule('Grants: a grant starts', inFile('shared/quota/spec/quota-grant.ts')('from <= time && ', '')),
  rule('Grants: a grant ends', inFile('shared/quota/spec/quota-grant.ts')(' && time < until', '')),
  rule('Grants: a grant raises the limit', inLedger('read-ledger')('hardAt(limit, time)', 'limit.hard')),
];

const inBudgets = (name: string) => inLedger(`budgets/${name}`);
const runs = inFile('shared/quota/usage/runs.ts');
const scopedUsage = inFile('shared/quota/usage/scoped-usage.ts');
const classes = inFile('shared/quota/spec/node-classes.ts');
const BUDGETS = [
  rule(
    'Classes: a pod that says nothing could run anywhere',
    classes('requirementsIn(selector)])) ?? true', 'requirementsIn(selector)])) ?? false'),
  ),
  rule(
    "Classes: a bound pod is in its node's alone",
    inLedger('locate-pods')('await nodes.labelsOf(node)', 'undefined'),
  ),
  rule('Budgets: a pod commits its time', scopedUsage('Math.min(left, change.deadline ?? left)', '1')),
  rule(
    'Budgets: one with no deadline commits the rest of the period',
    scopedUsage('change.deadline ?? left', 'change.deadline ?? 1'),
  ),
  rule('Budgets: a pod that runs stays committed', settle('budget.spent + budget.committed', 'budget.spent')),
  rule('Budgets: so does one that has no node yet', inBudgets('flows')('waiting > 0n && footprint.deadline', 'false')),
  rule(
    'Budgets: a pod that has gone stays spent',
    sumObjects('return following ? latestOf', 'return false ? latestOf'),
  ),
  rule('Budgets: so does a namespace that has gone', recount('await noteDeparture(context, record, old);', '')),
  rule('Budgets: what is recorded stays spent', inBudgets('spending')('? total.amount : 0n', '? 0n : 0n')),
  rule(
    'Budgets: and is not counted again from the flows',
    inBudgets('spending')('Math.max(recordedUntil, period.start)', 'period.start'),
  ),
  rule('Budgets: a spent budget stops pods', scopedUsage('rate > 0n ? 1n : 0n', '0n')),
  rule('Budgets: a new period starts by the clock', reserve(' || membership.ledger.outdated', '')),
  rule(
    'Meter: a day is recorded once',
    inBudgets('meter')('Math.max(slice.start, old?.recordedUntil ?? 0)', 'slice.start'),
  ),
  rule('Meter: a tombstone stays until its run is recorded', audit('dead.filter(recorded)', 'dead')),
  rule(
    'Meter: no sighting overwrites another unread',
    objects("put('object', object, unchanged(live))", "put('object', object, 'current')"),
  ),
  rule('Meter: a run keeps its earlier sizes', runs('[...stored.sizes, ...seen.sizes]', '[...seen.sizes]')),
  rule(
    'Meter: an end that was seen beats a guess',
    runs(
      'Number(a.guessed ?? false) - Number(b.guessed ?? false) ||',
      'Number(b.guessed ?? false) - Number(a.guessed ?? false) ||',
    ),
  ),
];

const MIRRORS = [
  rule(
    'Mirrors: a mirror is not counted',
    syncMirror('if (await isMarked(job, object)) return false;', 'return false;'),
  ),
  rule(
    "Mirrors: a tenant's copy is counted",
    mirrors('.filter(({ metadata }) => metadata.name.startsWith(MIRROR_PREFIX))', ''),
    mirrors('slot.wanted !== undefined && slot.listed', 'slot.listed'),
  ),
  rule('Mirrors: a grant waits for its mirror', mirrorRoom('if (await look()) return undefined;', 'return undefined;')),
  rule(
    'Mirrors: a wait in vain is a pause',
    mirrorRoom('if (await poll(context, look))', 'if ((await poll(context, look)) ?? true)'),
  ),
  rule('Mirrors: a pause gives its room back', grant('await takeBack(review);\n  return pause;', 'return pause;')),
  rule(
    'Mirrors: a raise counts once it is in force',
    inFile('shared/quota/reconcile/mirror-object.ts')('[stated.get(key), enforced.get(key)]', '[stated.get(key)]'),
  ),
];

const RECOUNT = [
  rule('R1 object rv guard', objects(": 'object', object, 'current')", ": 'object', object)")),
  rule('R1 a late create meets the tombstone', objects("await store.get('tombstone', object)", 'undefined')),
  rule('R1 a delete removes the object', objects('dead ? object :', 'dead ? undefined :')),
  rule(
    'R2 before R3',
    recount(READ_PARTS, `${READ_PARTS} guard.version = (await store.get('subtotal', identity))?.version;`),
  ),
  rule('R3 refreshes before zeroing', recount('await refreshNamespace(context, namespace);', '')),
  rule('R3 rereads the selector before zeroing', recount("await store.get('quota', record);", 'record;')),
  rule('R3 keeps the untouched prefixes', sumObjects('new Map([...kept, ', 'new Map([')),
  rule('Narrowing rereads the quota record', sumObjects("(await store.get('quota', listed)) ?? {}", 'listed')),
  rule("Narrowing keeps the fleet's limits", sumObjects('...ledgers.flatMap(', '...[].flatMap(')),
  rule(
    'R4 always writes',
    recount('import { under }', "import { sumByScope } from '../usage/scoped-usage.ts'; import { under }"),
    recount(
      READ_PARTS,
      `${READ_PARTS}
      const sum = (parts) => process.getBuiltinModule('util').inspect(sumByScope([...parts.values()].flat()), { depth: 9 });
      if (old !== undefined && sum(old.parts) === sum(reading.parts)) {
        await scheduleExpiry(context, record, namespace, reading);
        return reading.objects;
      }`,
    ),
  ),
  rule(
    'R4 before R5',
    recount(
      READ_PARTS,
      `${READ_PARTS} await deleteCoveredHolds(context, { place: identity, objects: reading.objects }, namespace);`,
    ),
  ),
  rule(
    'R5 rv > baseRv',
    recount('(seen.get(hold.uid) ?? 0n) > hold.baseRv', '(seen.get(hold.uid) ?? -1n) >= hold.baseRv'),
  ),
  rule('R5 this quota only', recount('isAt(place, hold) && ', '')),
  rule('A deletion deadline gets a task', recount('if (pending.length === 0) return;', 'return;')),
];

const SETTLE = [
  rule(
    'S1 before S2',
    settle(READ_LEDGER, READ_LEDGER.replace('const', 'let')),
    settle(
      READ_HOLDS,
      `${READ_HOLDS}
      const later = await context.store.get('ledger', { id });
      if (later?.generation === ledger.generation) ledger = later;`,
    ),
  ),
  rule('S2 before S3', settle(READ_SUBTOTALS, ''), settle(READ_HOLDS, `${READ_SUBTOTALS} ${READ_HOLDS}`)),
  rule('S2 merges only the same baseRv', settlement('({ baseRv }) => baseRv', '() => 0')),
  rule('S2 merges only within a quota', settlement('JSON.stringify([member, ', 'JSON.stringify([')),
  rule('S4 raises only to U', settlement('to: used }', 'to: used + held }')),
  rule('S4 raises by SET', settlement("{ kind: 'raise', to: used }", "{ kind: 'lower', by: charged - used }")),
  rule(
    'S4 lowers by ADD',
    settlement('by: charged - held - used }', 'by: charged - held - used, to: held + used }'),
    settlement('? charged - correction.by :', '? correction.to :'),
  ),
  rule(
    'S4 under the version',
    settle(
      CORRECT,
      `await context.store.get('ledger', { id }).then((later) =>
        later?.generation === ledger.generation && context.store.applySettlement(later, settlement))`,
    ),
  ),
  rule('Opening charges the holds', settle('0n, inHolds + inUse)', '0n, inUse)')),
];

const OLD_HOLDS_AND_AUDIT = [
  rule(
    'O1 age before GET',
    verify('now - at > ages.verifyMs)', 'true)'),
    verify('group, until)', 'group, until, ages.verifyMs)'),
    verify('holds: Hold[], until: number', 'holds: Hold[], until: number, verifyMs: number'),
    verify(READ_OBJECT, `${READ_OBJECT} if (context.now() - hold.at <= verifyMs) return;`),
  ),
  rule('O1 never a timer alone', verify(READ_OBJECT, 'const object = undefined;')),
  rule('O3 refreshes the labels', verify('await refreshNamespace(context, namespace);', '')),
  rule(
    'O3 whatever its baseRv',
    verify("await mapConcurrently(present.keys(), (hold) => store.remove('hold', hold));", ''),
  ),
  // Reading the claims first is a second guard against the same race, so both have to go.
  rule(
    "U2 the list's rv",
    relist('rv: listing.rv,', ''),
    relist(
      LIST,
      `${LIST} for (const object of ${READ_OBJECTS}) {
        if (object.resource === resource) missing.set(keyOf(object), [object]);
      }`,
    ),
  ),
  rule(
    'U3 always',
    audit('recountCluster(context, namespaces, true)', 'recountCluster(context, namespaces, differences.length > 0)'),
  ),
];

const ENROLMENT = [
  rule('Wait for the webhook to load', enrol('await context.sleep(webhooks.loadMs);', '')),
  rule('Count again behind the webhook', enrol('resources: start.counted', 'resources: []')),
  rule(
    'Not Ready when that count fails',
    enrol('missed.size === 0 ? enforcing : undefined', 'enforcing'),
    enrol('[...unlistable, ...missed]', '[...unlistable]'),
  ),
  rule(
    'Reopen after that count',
    enrol('record.applied.ledger, record, true)', 'record.applied.ledger, record, false)'),
  ),
  rule('A count writes an object whose rv is behind', relist('exact: true', 'exact: false')),
  // Either of these two guards is enough by itself.
  rule(
    'A count resumes only its own progress',
    inLedger('quota-records')('counting: undefined, ', ''),
    inLedger('count')('start.counting?.purpose === purpose', 'start.counting'),
  ),
  rule('A new selector is counted', enrol('selector: quota.selector, counted: [] })', 'selector: quota.selector })')),
  rule('An added limit changes the limit set id', publish(' || addsLimit(oldLimits, stated)', '')),
  rule('An undone edit rewrites the quota record', enrol('old.revision === applied.revision &&', '')),
  rule('An undone edit rewrites the ledger', publish('revision === members[at]?.revision', 'true')),
  rule('Withdrawal is begun once', enrol('const ended = applied ?', 'const ended = true ?')),
  rule('Leave the old ledger first', enrol('leaving: [...new Set([...record.leaving, from])], ', '')),
  rule(
    'Leaving always writes',
    records('publishAndNotify(context, ledger, record, true)', 'publishAndNotify(context, ledger, record, false)'),
  ),
  rule(
    "The lowest of a fleet's limits binds",
    inFile('shared/quota/spec/steps.ts')('toMilli(right) < toMilli(left)', 'false'),
  ),
];

const MOVE = [
  rule(
    'M1 a moving quota counts both places',
    inLedger('places')('[sharedPlaceOf(member), placeOf(member)]', '[placeOf(member)]'),
  ),
  rule("M1 a moving quota's new subtotals keep their room", settle(' + toMilli(measure(limit, copies))', '')),
  rule('M1 the ledger says where holds go', publish('uncounted,\n      layout,', 'uncounted,')),
  rule('M2 the holds are copied', move("await readAt(store, 'hold', shared)", '[]')),
  rule('M3 the objects are counted', move('resources: enrolment.record.counted', 'resources: []')),
  rule(
    'M3 a list that fails stops the move',
    move('if (!leavesNothingBehind(unlistable)) return', 'if (false) return'),
  ),
];

const DYNAMODB = [
  rule('DynamoDB: A3 generation', dynamo('=:g`,', '=:g OR attribute_exists(pk)`,')),
  rule(
    'DynamoDB: A3 is never repeated',
    dynamo('unlessRefused(once.send(command))', 'unlessRefused(retrying.send(command))'),
  ),
  rule(
    'DynamoDB: an amendment under the version',
    dynamo(
      'ConditionExpression: `${VERSION} = :v`,\n',
      'ConditionExpression: `${VERSION} = :v OR attribute_exists(pk)`,\n',
    ),
  ),
  rule('DynamoDB: object rv guard', dynamo('} < :r`', '} <> :r`')),
  rule('DynamoDB: S4 raises only what is still lower', dynamo('conditions.push(`${name}<:${name}`);', '{}')),
  rule(
    'DynamoDB: S4 raises a guarantee only from what was read',
    dynamo('`${name}=:f${name}`', '`${name}>=:f${name}`'),
  ),
  rule('DynamoDB: S4 under the version', dynamo('[`${VERSION}=:v`]', '[`(${VERSION}=:v OR attribute_exists(pk))`]')),
].map((mutation) => ({ ...mutation, byContract: true }));

export const MUTATIONS: Mutation[] = [
  ...ADMISSION,
  ...REFUSALS,
  ...WAITING,
  ...TREES,
  ...BUDGETS,
  ...MIRRORS,
  ...RECOUNT,
  ...SETTLE,
  ...OLD_HOLDS_AND_AUDIT,
  ...ENROLMENT,
  ...MOVE,
  ...DYNAMODB,
];

/** For races that random schedules seldom meet, the small case to try first. */
export const SUITED_CASES: Record<string, string> = {
  'A3 generation': 'lowered-limit',
  'R3 refreshes before zeroing': 'flapping-label',
  'R3 rereads the selector before zeroing': 'undone-selector',
  'Rivals: earlier settles are defeated': 'taken-name',
  'Rivals: the limit still binds': 'rival-without-room',
  'R4 always writes': 'delete-then-create',
  'S4 raises only to U': 'growth-without-a-review',
  'O1 age before GET': 'old-hold',
  'O3 refreshes the labels': 'old-hold',
  'Not Ready when that count fails': 'unlistable-kind',
  'A count writes an object whose rv is behind': 'added-limit',
  'Reopen after that count': 'either-side-of-the-webhook',
  'A new selector is counted': 'undone-selector',
  'An added limit changes the limit set id': 'added-limit',
  'An undone edit rewrites the quota record': 'undone-limit',
  'An undone edit rewrites the ledger': 'undone-limit',
  'Withdrawal is begun once': 'deleted-twice',
  'Leaving always writes': 'undone-move',
  'Narrowing rereads the quota record': 'narrowed-under-an-old-record',
  'M3 a list that fails stops the move': 'unlistable-in-mid-move',
  'Guarantees: only what a guarantee is charged leaves the shared room': 'guarantee-freed-mid-review',
};

/** The mutated text of each file. Throws unless every pattern is found exactly once. */
export function mutate({ rule: name, edits }: Mutation, read: (file: string) => string): Map<string, string> {
  const texts = new Map<string, string>();
  for (const { file, find, put } of edits) {
    const parts = (texts.get(file) ?? read(file)).split(find);
    if (parts.length !== 2)
      throw new Error(`"${name}" finds ${JSON.stringify(find)} ${parts.length - 1} times in ${file}`);
    texts.set(file, parts.join(put));
  }
  return texts;
}
