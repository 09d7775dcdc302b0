// Each rule that the protocol rests on, with the edits that break it. An edit names its place by a mark, which is a
// comment such as `// rule: hold-before-charge` in the source.
import { addAfter, drop, type Edit, makeVariable, moveBefore, replace } from './mutate.ts';

export type Mutation = {
  rule: string;
  edits: Edit[];
  /** The small case that is known to catch it, which is tried first. */
  case?: string;
  /** The story that is known to catch it, which is tried first. */
  story?: string;
  /** The seed that is known to catch it, which is tried first. A seed that no longer does only costs time. */
  seed?: number;
  /** The rule lives in the DynamoDB store, which the contract suite checks and the simulator never runs. */
  byContract?: boolean;
};

const negated = (number: string): string => `-${number}`;
const orAnyItem = (condition: string): string => `${condition} + ' OR attribute_exists(pk)'`;

const ADMISSION: Mutation[] = [
  { rule: 'A1 own token', edits: [replace('own-token', 'request.uid + request.baseRv')], seed: 18 },
  { rule: 'A2 before A3', edits: [moveBefore('hold-before-charge', 'charge-landed')], seed: 10 },
  { rule: 'A3 generation', edits: [replace('new-generation', "'always the same'")], case: 'lowered-limit' },
  {
    rule: 'A4 no subtracting',
    edits: [
      replace(
        'settle-gives-back',
        'await store.charge(ledger, charges.map(({ index, add }) => ({ index, add: -add })), terms.maxHolds, context.now())',
      ),
    ],
    seed: 13,
  },
  {
    rule: 'Only a charge rests on a cached membership',
    edits: [replace('fresh-unless-charged', 'false')],
    story: 'cachedLedgerLacksNewKind',
  },
  {
    rule: 'An old cached membership is read again',
    edits: [replace('old-membership-reread', 'true')],
    story: 'holdFromAnOldCache',
  },
  { rule: 'A closed ledger admits nothing', edits: [replace('closed-ledger', 'false')], seed: 101 },
];

const REFUSALS: Mutation[] = [
  {
    rule: 'Pacing: late events excuse a wait in vain',
    edits: [replace('late-events-excuse', 'false')],
    story: 'controllerUnderLateEvents',
  },
  { rule: 'Pacing: a source is paced', edits: [replace('paced', 'undefined')], story: 'refusedController' },
  {
    rule: 'Pacing: a controller waits for its holds',
    edits: [replace('controller-waits', 'false')],
    story: 'refusedController',
  },
  {
    rule: 'Pacing: a charge with no reads counts the holds',
    edits: [replace('unread-holds-capped', 'maxHolds')],
    story: 'refusedController',
  },
  {
    rule: 'Pacing: stands aside without events',
    edits: [replace('pacing-needs-events', 'false')],
    story: 'controllerUnderLateEvents',
  },
  {
    rule: 'Pacing: many sources share half',
    edits: [replace('many-sources', 'false')],
    story: 'manyRefusedControllers',
  },
  {
    rule: 'Pacing: a source whose objects are missing is paused',
    edits: [replace('missing-source-paused', 'false')],
    story: 'refusedClient',
  },
  {
    rule: 'Pacing: only the cluster shows that they are missing',
    edits: [replace('missing-only-if-absent', 'false')],
    story: 'eventsThatHeartbeatsOvertake',
  },
  {
    rule: "Pacing: one user's unlike requests are told apart",
    edits: [replace('sources-told-apart', "''")],
    story: 'refusedClientBesideAnother',
  },
  {
    rule: 'Reserve: a pod that was never seen on a node may have run',
    edits: [replace('unseen-pod-may-have-run', 'false')],
    story: 'podRunsAndGoesWhileEventsAreDown',
  },
  {
    rule: 'Reserve: so may the pod of an old hold',
    edits: [replace('old-hold-may-have-run', 'undefined')],
    story: 'podRunsAndGoesWhileEventsAreDown',
  },
  {
    rule: 'Names: the object that has one shares its room',
    edits: [replace('object-with-name', 'false')],
    story: 'backupRestoredAtOnce',
  },
  { rule: 'Names: so does a hold on it', edits: [replace('holds-on-name', '0')], story: 'collidingResize' },
  { rule: 'Names: earlier settles are defeated', edits: [drop('reuse-defeats-settles')], case: 'taken-name' },
  { rule: 'Names: what is lacking is charged', edits: [replace('lacking-is-charged', '0n')], seed: 22 },
  {
    rule: 'Names: the limit still binds',
    edits: [replace('shared-name-within-limit', 'undefined')],
    case: 'shared-name-without-room',
  },
  { rule: 'Names: an object is taken off only with its sum', edits: [replace('object-with-its-sum', '0n')], seed: 10 },
  {
    rule: "Names: only the object's own size is shared",
    edits: [replace('only-own-size-shared', 'objects.length > 0 ? 0n : excess')],
    seed: 10,
  },
];

const WAITING: Mutation[] = [
  {
    rule: 'Waiting: a release is charged',
    edits: [replace('release-is-charged', '[{ ...before, traits: { ...before.traits, gated: undefined } }]')],
    story: 'priorityComesFirst',
  },
  {
    rule: 'Waiting: a pod that can never fit is denied',
    edits: [replace('never-fits', 'false')],
    story: 'hopelessPodsAreDenied',
  },
  { rule: 'Waiting: maxWaiting', edits: [replace('max-waiting', '[]')], story: 'hopelessPodsAreDenied' },
  {
    rule: "Waiting: a fleet's quota that only warns needs room too",
    edits: [replace('enforced-by-any-member', "({ member }) => member.mode === 'Enforce'")],
    story: 'warningQuotaOfTheFleetChargesToo',
  },
  {
    rule: 'Waiting: the next entry is checked',
    edits: [replace('check-next-entry', 'false')],
    story: 'lateEventsLeaveTheQueueTrue',
  },
  {
    rule: "Waiting: an edit replaces a pod's entry",
    edits: [replace('edit-replaces-entry', '[]')],
    story: 'editedPodIsQueuedAsItIsNow',
  },
  {
    rule: "Waiting: a deleted child's pods are released",
    edits: [
      replace('gone-child-selects-nothing', "[...records.values()].filter(({ counted }) => counted.includes('pods'))"),
    ],
    story: 'deletedChildLeavesNoPodGated',
  },
  {
    rule: 'Waiting: a ticket rests on a ledger that was just read',
    edits: [replace('ticket-needs-reading', 'false')],
    story: 'limitChangesUnderTicket',
  },
  {
    rule: 'Waiting: a ticket needs no charge',
    edits: [replace('ticket-admits', 'false')],
    story: 'releaseIsNotChargedAgain',
  },
  { rule: 'Waiting: a ticket expires', edits: [replace('ticket-expires', 'true')], story: 'ticketOutlivesItsHold' },
  {
    rule: 'Waiting: a ticket names its amounts',
    edits: [replace('ticket-names-amounts', '0')],
    story: 'podIsEditedUnderTicket',
  },
  {
    rule: 'Waiting: a ticket names its limits',
    edits: [replace('ticket-names-limits', '0')],
    story: 'grantEndsUnderTicket',
  },
  {
    rule: 'Waiting: a ticket names its generation',
    edits: [replace('ticket-names-generation', '0')],
    story: 'quotaJoinsFullFleetUnderTicket',
  },
  {
    rule: 'Waiting: a hold outlasts its ticket',
    edits: [replace('hold-outlasts-ticket', 'at')],
    story: 'lateTicketIsStoredLate',
  },
  {
    rule: 'Waiting: a hold that was written ahead outlasts an edit',
    edits: [replace('ahead-hold-awaits-release', 'true')],
    story: 'podIsEditedUnderTicket',
  },
  {
    rule: 'Waiting: a release with no answer keeps its room',
    edits: [replace('unanswered-release-keeps-room', 'false')],
    story: 'releaseGetsNoAnswer',
  },
  {
    rule: 'Waiting: a batch fits as a whole',
    edits: [replace('batch-fits-whole', 'atMost')],
    story: 'oversizedGroups',
  },
  {
    rule: 'Waiting: a batch that is refused keeps no room',
    edits: [drop('refused-batch-keeps-no-room')],
    story: 'parentFillsUpBeforeBatch',
  },
  {
    rule: 'Waiting: a batch reuses the holds of an earlier one',
    edits: [replace('batch-reuses-holds', 'false')],
    story: 'halfReleasedGroupIsFinished',
  },
  {
    rule: 'Waiting: a group does not start while a ledger cannot be read',
    edits: [replace('group-needs-every-ledger', 'fitting')],
    seed: 67714,
  },
  {
    rule: 'Waiting: a former parent keeps no pod waiting',
    edits: [replace('former-parent-binds-nothing', 'false')],
    seed: 48648,
  },
  {
    rule: "A batch's old holds have its queue repaired",
    edits: [replace('dead-batch-repairs-queue', 'undefined')],
    seed: 31970,
  },
  {
    rule: 'Waiting: a batch reserves nothing in a closed ledger',
    edits: [replace('closed-ledger-reserves-nothing', 'false'), replace('closed-ledger-is-settled', 'false')],
    story: 'ledgerIsClosedAtRelease',
  },
  {
    rule: 'Waiting: room is reserved before a release',
    edits: [replace('reserve-before-release', '{ ticketOf: () => undefined, giveBack: async () => {} }')],
    story: 'halfReleasedGroupIsFinished',
  },
  {
    rule: 'Waiting: a refused release gives its room back',
    edits: [drop('refused-release-frees-room')],
    story: 'refusedPodIsPassedOver',
  },
  {
    rule: 'Waiting: a pod needs no more than is reserved for it',
    edits: [replace('reserved-room-is-its-own', 'pods.map((pod) => releaseOf(pod, now))')],
    story: 'halfReleasedGroupIsFinished',
  },
  { rule: 'Waiting: a group is one unit', edits: [replace('group-is-one-unit', 'true')], story: 'groupsTakeTurns' },
  {
    rule: 'Waiting: a group waits for all its pods',
    edits: [replace('group-waits-for-all-pods', 'false')],
    story: 'groupsTakeTurns',
  },
  {
    rule: 'Waiting: a group is tried before it is released',
    edits: [replace('group-is-tried-first', 'false')],
    story: 'refusedMemberHoldsBackItsGroup',
  },
  {
    rule: 'Waiting: a group that has begun keeps its room',
    edits: [replace('begun-group-keeps-room', 'false')],
    story: 'halfReleasedGroupIsFinished',
  },
  {
    rule: 'Waiting: the pods that a running group lacks do not race with others',
    edits: [replace('joining-pods-do-not-race', 'false')],
    seed: 63650,
  },
  {
    rule: "Waiting: a group's released pods count before they are seen",
    edits: [replace('released-member-counts', 'false')],
    story: 'halfReleasedGroupIsFinished',
  },
  {
    rule: "Waiting: a group's size is noted for other clusters",
    edits: [replace('size-is-noted', 'undefined')],
    story: 'jobInAnotherClusterHasItsTurn',
  },
  {
    rule: "Waiting: a group's replacement goes first",
    edits: [replace('replacement-first', 'false')],
    story: 'replacementGoesFirst',
  },
  {
    rule: 'Waiting: a declared group that can never fit is denied',
    edits: [replace('oversized-group-denied', 'undefined')],
    story: 'oversizedGroups',
  },
  {
    rule: 'Waiting: an inferred group that can never fit goes singly',
    edits: [replace('oversized-group-goes-singly', 'false')],
    story: 'oversizedGroups',
  },
  {
    rule: 'Waiting: the lowest share is next',
    edits: [replace('lowest-share-next', 'false')],
    story: 'backlogDoesNotShutOutSibling',
  },
  {
    rule: 'Waiting: a share grows with each release',
    edits: [drop('released-adds-to-share')],
    story: 'roomThatComesAtOnceIsShared',
  },
  {
    rule: 'Waiting: a share is divided by its weight',
    edits: [replace('share-by-weight', '1')],
    story: 'teamsShareByWeight',
  },
  {
    rule: 'Waiting: room is kept in the narrowest quota',
    edits: [replace('kept-in-narrowest-quota', 'short.map(({ limit }) => limit)')],
    story: 'fullTeamKeepsNoRoomInItsParent',
  },
  {
    rule: 'Waiting: room is kept only for a pod that it can start',
    edits: [replace('kept-only-if-it-starts', 'false')],
    story: 'noRoomIsKeptFromServices',
  },
  {
    rule: 'Waiting: no room is expected from a service',
    edits: [replace('services-never-end', 'false')],
    story: 'noRoomIsKeptFromServices',
  },
  {
    rule: 'Waiting: no room is kept from a pod that is needed',
    edits: [replace('needed-pod-passes', 'false')],
    story: 'executorPassesWaitingDriver',
  },
  {
    rule: 'Waiting: a pod that keeps room keeps its turn',
    edits: [replace('keeper-keeps-its-turn', '0')],
    story: 'largePodKeepsItsTurnAsSharesFall',
  },
  { rule: 'Waiting: priority comes first', edits: [replace('priority-first', '0')], story: 'priorityComesFirst' },
  { rule: 'Waiting: the oldest comes next', edits: [replace('oldest-next', negated)], story: 'podsTakeTurns' },
  {
    rule: 'Waiting: smaller pods pass for a while',
    edits: [replace('passing-ends', 'true')],
    story: 'largePodIsNotStarved',
  },
  { rule: 'Waiting: and then no longer', edits: [replace('passing-ends', 'false')], story: 'largePodIsNotStarved' },
  {
    rule: 'Waiting: a refused pod is passed over',
    edits: [replace('refused-pod-passed-over', 'false')],
    story: 'refusedPodIsPassedOver',
  },
  {
    rule: 'Waiting: every quota of a namespace is planned for',
    edits: [replace('every-quota-planned', 'records.slice(0, 1)')],
    story: 'fullTeamHoldsUpNobody',
  },
  {
    rule: "Waiting: other clusters' pods have their turn",
    edits: [replace('every-cluster-queued', 'member?.cluster === context.cluster.id')],
    story: 'noClusterAlwaysWins',
  },
  {
    rule: 'Waiting: a namespace that leaves is released',
    edits: [replace('unselected-released', 'false')],
    story: 'noPodIsLeftGated',
  },
  {
    rule: "Waiting: a deleted quota's pods are released",
    edits: [drop('deleted-quota-releases')],
    story: 'noPodIsLeftGated',
  },
  {
    rule: 'Waiting: the audit releases',
    edits: [replace('audit-releases', '[]')],
    story: 'auditReleasesWithoutEvents',
  },
  {
    rule: 'Waiting: a relist repairs the queue',
    edits: [replace('relist-repairs-queue', 'Promise.resolve()')],
    story: 'auditQueuesPodWithoutEntry',
  },
];

const TREES: Mutation[] = [
  {
    rule: 'Trees: a review charges every level',
    edits: [replace('charge-every-level', '[]')],
    story: 'releaseIsInOrderAcrossTeams',
  },
  { rule: 'A refusal keeps no room', edits: [drop('refusal-keeps-no-room')], story: 'guaranteeIsKept' },
  {
    rule: 'Trees: the ledger says whom to charge',
    edits: [drop('ledger-names-ancestors')],
    story: 'teamMovesWithItsUsage',
  },
  {
    rule: "Trees: a parent is charged in its child's branch",
    edits: [replace('plan-names-branch', 'undefined')],
    story: 'guaranteeIsKept',
  },
  {
    rule: "Trees: a parent's denial rests on its children's ledgers",
    edits: [replace('children-read-with-parent', 'false')],
    story: 'formerParentDeniesNothing',
  },
  {
    rule: 'Trees: a parent that is gone limits nothing',
    edits: [replace('deleted-parent', 'false')],
    story: 'teamMovesWithItsUsage',
  },
  {
    rule: "T3 a parent counts its children's namespaces",
    edits: [drop('parent-counts-children')],
    story: 'releaseIsInOrderAcrossTeams',
  },
  {
    rule: "T2 a child's webhook covers its parents' limits",
    edits: [replace('webhook-covers-parents', '[]')],
    story: 'parentIsReadyOnceItsChildrenFollow',
  },
  { rule: 'T4 the holds are carried', edits: [replace('holds-carried', '[]')], story: 'teamJoinsWithRequestsUnderWay' },
  {
    rule: 'T4 the usage is carried',
    edits: [replace('usage-carried', '[]')],
    story: 'parentIsReadyOnceItsChildrenFollow',
  },
  {
    rule: 'T4 the parent charges what was carried',
    edits: [drop('parent-reopens')],
    story: 'teamJoinsWithRequestsUnderWay',
  },
  {
    rule: 'A count tells the event path again',
    edits: [replace('count-renews-lists', (it) => `joining.length > 0 && ${it}`)],
    story: 'eventPathIsNotToldOfNewKind',
  },
  { rule: 'A relist renews the cached lists', edits: [drop('relist-renews-lists')], story: 'oldListVersionComesBack' },
  { rule: 'A timer puts off no task that is due', edits: [replace('timer-apart', 'undefined')], byContract: true },
  {
    rule: 'T5 a former parent lets go',
    edits: [replace('former-parent-lets-go', '[]')],
    story: 'teamMovesWithItsUsage',
  },
  {
    rule: 'T4 each join is counted',
    edits: [replace('each-join-counted', 'old?.join?.counted')],
    story: 'parentIsReadyOnceItsChildrenFollow',
  },
  {
    rule: 'T4 a join whose namespace failed is not counted',
    edits: [replace('missed-join-waits', 'false')],
    story: 'teamJoinsWithRequestsUnderWay',
  },
  {
    rule: 'T5 only once the new ancestors have counted',
    edits: [replace('counted-before-leaving', (it) => `${it} || true`)],
    story: 'teamMovesWithItsUsage',
  },
  {
    rule: 'Trees: a child is Ready once its ancestors have counted it',
    edits: [replace('ready-once-counted', 'false')],
    story: 'teamMovesWithItsUsage',
  },
  {
    rule: 'T6 a child is Ready once its former ancestors have dropped it',
    edits: [replace('ready-once-dropped', 'undefined')],
    story: 'formerParentLetsGoBeforeTeamIsReady',
  },
  {
    rule: 'Trees: a parent is Ready once its children follow',
    edits: [replace('children-follow-first', 'true')],
    story: 'parentIsReadyOnceItsChildrenFollow',
  },
  {
    rule: "Guarantees: a team's own borrowers use none",
    edits: [replace('own-borrowers-use-no-guarantee', 'unused')],
    story: 'ownBorrowersUseNoGuarantee',
  },
  {
    rule: 'Guarantees: siblings share only the rest',
    edits: [replace('siblings-share-rest', 'hardAt(whole, time)')],
    seed: 24,
  },
  {
    rule: "Guarantees: a child's own is not shared room",
    edits: [replace('own-room-not-shared', '[]')],
    story: 'guaranteeIsKept',
  },
  {
    rule: 'Guarantees: they are kept at every level',
    edits: [replace('kept-at-every-level', 'link.branch.length === 1')],
    story: 'teamsShareATree',
  },
  {
    rule: 'Guarantees: a request names every level that it comes through',
    edits: [replace('branch-names-every-level', 'ledgers.slice(index, index + 1)')],
    story: 'teamsShareATree',
  },
  {
    rule: "Guarantees: a team's is part of its department's",
    edits: [replace('kept-once', 'false')],
    story: 'teamsShareATree',
  },
  {
    rule: "Guarantees: nobody is offered another's part",
    edits: [replace('own-parts-only', 'true')],
    story: 'teamsShareATree',
  },
  {
    rule: 'Guarantees: one in a class is kept in wider limits too',
    edits: [replace('kept-in-wider-limits', 'scope?.nodeClass?.id === limit.scope?.nodeClass?.id')],
    story: 'teamsShareATree',
  },
  {
    rule: 'Guarantees: only what a guarantee is charged leaves the shared room',
    edits: [replace('covered-only-if-charged', 'needed')],
    case: 'guarantee-freed-mid-review',
  },
  { rule: 'Guarantees: a subtotal names its child', edits: [drop('subtotal-names-child')], seed: 22 },
  {
    rule: 'Grants: a cached ledger is read by the clock',
    edits: [replace('cached-ledger-by-clock', 'recent.ledger')],
    story: 'grantBindsByTheClock',
  },
  { rule: 'Grants: a grant starts', edits: [drop('grant-starts')], story: 'grantBindsByTheClock' },
  { rule: 'Grants: a grant ends', edits: [drop('grant-ends')], story: 'grantBindsByTheClock' },
  {
    rule: 'Grants: a grant raises the limit',
    edits: [replace('grant-raises-limit', 'limit.hard')],
    story: 'grantBindsByTheClock',
  },
];

const LENDING: Mutation[] = (
  [
    ['borrowers use the room that is lent', replace('borrowers-use-lent-room', 'false')],
    ['a subtotal tells borrowers from other pods', replace('narrowing-keeps-borrowers', 'false')],
    ['a guarantee is lent only if its quota says so', replace('lent-only-if-asked', 'false')],
    ['borrowers leave the other guarantees alone', replace('unlent-room-is-kept', '[]')],
    ['a recall keeps the room that it frees', replace('recalled-room-is-kept', 'false')],
    ['a recall does not bind its owner', replace('recall-spares-owner', 'false')],
    ['a recall is saved before anything is deleted', replace('recall-before-deletion', 'false')],
    ['a denial has room taken back', drop('denial-recalls')],
    ['only a guarantee takes room back', replace('only-guarantees-recall', 'true')],
    ['a borrower is owed nothing', replace('borrower-is-owed-nothing', 'false')],
    ['a borrower that was chosen stays chosen', replace('chosen-stay-chosen', '[]')],
    ['borrowers that are leaving make room', replace('leaving-borrowers-count', 'false')],
    ['no borrower goes needlessly', replace('needless-borrowers-stay', 'true')],
    ['the newest borrower goes first', replace('newest-borrower-first', negated)],
    ['a group goes whole', replace('group-goes-whole', 'false')],
    ['a borrower that cannot be deleted is passed over', replace('stuck-borrowers-passed-over', 'false')],
  ] as const
).map(([rule, edit]) => ({ rule: `Lending: ${rule}`, edits: [edit], story: 'teamsShareATree' }));

const BUDGETS: Mutation[] = [
  {
    rule: 'Classes: a pod that says nothing could run anywhere',
    edits: [replace('could-run-anywhere', 'false')],
    story: 'podsCountAgainstTheClassesTheyCouldUse',
  },
  { rule: "Classes: a bound pod is in its node's alone", edits: [replace('classes-of-node', 'undefined')], seed: 40 },
  {
    rule: "Classes: a pinned pod is admitted by its node's alone",
    edits: [replace('pinned-pod-located', 'undefined')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  {
    rule: 'Classes: it counts in them alone until it is bound',
    edits: [replace('classes-of-pin', 'undefined')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  {
    rule: 'Classes: a node that has gone is forgotten',
    edits: [drop('gone-node-forgotten')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  {
    rule: 'Classes: a relist stores the nodes whose events were lost',
    edits: [drop('relist-stores-nodes')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  {
    rule: 'Classes: a relist removes the nodes that have gone',
    edits: [drop('relist-removes-nodes')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  { rule: 'Budgets: a pod commits its time', edits: [replace('pod-commits-time', '1')], seed: 164 },
  {
    rule: 'Budgets: one with no deadline commits the rest of the period',
    edits: [replace('rest-of-period', '1')],
    seed: 148,
  },
  { rule: 'Budgets: a pod that runs stays committed', edits: [drop('running-pods-committed')], seed: 100 },
  { rule: 'Budgets: so does one that has no node yet', edits: [replace('unbound-pod-committed', 'false')], seed: 180 },
  { rule: 'Budgets: a pod that has gone stays spent', edits: [replace('ended-pods-stay-spent', 'false')], seed: 8 },
  {
    rule: 'Budgets: so does a namespace that has gone',
    edits: [replace('departure-stays-spent', 'subtotals')],
    seed: 176,
  },
  { rule: 'Budgets: what is recorded stays spent', edits: [replace('recorded-stays-spent', '0n')], seed: 8 },
  {
    rule: 'Budgets: and is not counted again from the flows',
    edits: [replace('recorded-counts-once', 'period.start')],
    seed: 16,
  },
  {
    rule: 'Budgets: a spent budget stops pods',
    edits: [replace('spent-budget-stops', 'false')],
    story: 'stopBudgetRefusesUntilItsPeriodEnds',
  },
  {
    rule: 'Budgets: a new period starts by the clock',
    edits: [drop('new-period')],
    story: 'stopBudgetRefusesUntilItsPeriodEnds',
  },
  {
    rule: 'Budgets: a pod commits its time in later periods too',
    edits: [drop('later-periods-committed')],
    story: 'reserveBudgetHoldsAfterMidnight',
  },
  {
    rule: 'Budgets: and that stays committed',
    edits: [replace('later-periods-stay-committed', '0')],
    story: 'reserveBudgetHoldsAfterMidnight',
  },
  {
    rule: 'Budgets: a new one counts what is unrecorded at once',
    edits: [replace('new-budget-counts-at-once', 'false')],
    story: 'newBudgetOfFleetCountsEveryMemberAtOnce',
  },
  {
    rule: 'Budgets: and what is recorded',
    edits: [drop('totals-before-publishing')],
    seed: 16,
  },
  {
    rule: 'Budgets: a fleet keeps what a member spent before it left',
    edits: [replace('fleet-keeps-spending', '0n')],
    story: 'fleetKeepsWhatLeavingMemberSpent',
  },
  {
    rule: 'Budgets: a pod that never ran keeps nothing committed',
    edits: [replace('last-event-beats-guess', 'false')],
    story: 'podThatNeverRanGivesAllBack',
  },
  {
    rule: "Meter: a change of a pod's node starts a stretch",
    edits: [replace('node-change-starts-stretch', 'true')],
    seed: 224,
  },
  {
    rule: 'Meter: a later class counts only what the labels show',
    edits: [replace('class-needs-evidence', 'true')],
    seed: 40,
  },
  { rule: 'Meter: a quota keeps its earlier facts', edits: [drop('quota-past-kept')], seed: 56 },
  {
    rule: 'Meter: a namespace keeps its earlier labels',
    edits: [replace('namespace-past-kept', 'false')],
    story: 'eventsOfPassingNamespaceComeInAnyOrder',
  },
  {
    rule: "Budgets: a new one counts a former member's last minutes",
    edits: [replace('former-member-unrecorded', '0n')],
    seed: 50576,
  },
  {
    rule: "Meter: a namespace's latest states are kept, for a different one that comes late",
    edits: [replace('latest-states-kept', 'true')],
    seed: 114704,
  },
  {
    rule: 'Meter: late events reach the parent of a former child',
    edits: [replace('late-events-reach-former-parent', 'false')],
    story: 'lateEventsReachTheParentOfADeletedTeam',
  },
  {
    rule: 'Meter: late events reach the quota that had the namespace',
    edits: [replace('late-events-reach-former-quota', 'false')],
    story: 'eventsOfPassingNamespaceComeInAnyOrder',
  },
  {
    rule: "Meter: a pod's end is stored before its namespace is known",
    edits: [replace('early-ends-stored', 'false')],
    story: 'eventsOfPassingNamespaceComeInAnyOrder',
  },
  {
    rule: 'Meter: late events reach a deleted quota',
    edits: [replace('late-events-reach-deleted-quota', 'false')],
    story: 'deletedQuotaHearsOfItsLastPods',
  },
  {
    rule: "Meter: a deleted quota's time ends with it",
    edits: [replace('deleted-quota-ends', 'end')],
    story: 'deletedQuotaHearsOfItsLastPods',
  },
  {
    rule: "Budgets: a quota has its deleted namesake's unrecorded time",
    edits: [replace('namesake-inherits-spending', '0n')],
    story: 'deletedQuotaHearsOfItsLastPods',
  },
  { rule: 'Meter: a day is recorded once', edits: [replace('day-recorded-once', 'slice.start')], seed: 20 },
  {
    rule: 'Meter: a tombstone stays until its run is recorded',
    edits: [replace('tombstone-until-recorded', 'dead')],
    seed: 56,
  },
  {
    rule: 'Meter: no observation overwrites another unread',
    edits: [replace('no-unread-overwrite', "'current'")],
    seed: 116,
  },
  { rule: 'Meter: a run keeps its earlier sizes', edits: [drop('earlier-sizes-kept')], seed: 20 },
  { rule: 'Meter: a volume claim is metered', edits: [replace('storage-is-metered', 'false')], seed: 680 },
  { rule: 'Meter: a volume claim has the price of its class', edits: [drop('volume-has-price')], seed: 176 },
  {
    rule: 'Meter: a volume claim is read again when its namespace returns',
    edits: [replace('metered-volumes-relisted', 'false')],
    seed: 680,
  },
  { rule: 'Meter: an end that was seen beats a guess', edits: [replace('seen-end-beats-guess', negated)], seed: 436 },
];

const MIRRORS: Mutation[] = [
  { rule: 'Mirrors: a mirror is not counted', edits: [replace('mirror-already-marked', 'true')], seed: 11 },
  {
    rule: "Mirrors: a tenant's copy is counted",
    edits: [replace('mirror-by-name', 'labelled'), drop('only-wanted-marked')],
    seed: 11,
  },
  {
    rule: 'Mirrors: a review waits for its mirror',
    edits: [replace('mirror-has-room', 'true')],
    story: 'deletesBesideMirror',
  },
  {
    rule: 'Mirrors: a wait in vain is a pause',
    edits: [replace('mirror-got-room', (it) => `${it} || true`)],
    story: 'deletesBesideMirror',
  },
  {
    rule: 'Mirrors: a raise counts once it is in force',
    edits: [drop('raise-in-force')],
    story: 'deletesBesideMirror',
  },
];

const RECOUNT: Mutation[] = [
  { rule: 'R1 object rv guard', edits: [drop('object-rv-guard')], seed: 16 },
  {
    rule: 'R1 a late create meets the tombstone',
    edits: [replace('create-meets-tombstone', 'undefined')],
    story: 'deletesBesideMirror',
  },
  {
    rule: 'R1 a delete removes the object',
    edits: [replace('delete-removes-object', 'undefined')],
    story: 'priorityComesFirst',
  },
  {
    rule: 'R2 before R3',
    edits: [addAfter('sum-objects', 'guard.version = (await store.get(SUBTOTAL, identity))?.version;')],
    story: 'guaranteeHoldsUnderChurn',
  },
  { rule: 'R3 refreshes before zeroing', edits: [drop('refresh-before-zeroing')], case: 'flapping-label' },
  {
    rule: 'R3 rereads the selector before zeroing',
    edits: [replace('selector-before-zeroing', 'record')],
    story: 'recountUnderAnOldSelector',
  },
  { rule: 'R3 keeps the untouched prefixes', edits: [drop('untouched-prefixes-kept')], story: 'priorityComesFirst' },
  {
    rule: 'Narrowing rereads the quota record',
    edits: [replace('narrowing-rereads-record', 'listed')],
    story: 'narrowingUnderOldLimits',
  },
  {
    rule: "Narrowing keeps the fleet's limits",
    edits: [drop('narrowing-keeps-fleet')],
    story: 'pinnedPodsCountOnTheirNodes',
  },
  {
    rule: 'R4 always writes',
    edits: [
      addAfter(
        'sum-objects',
        `const show = (parts) => process.getBuiltinModule('util').inspect([...parts.values()].flat(), { depth: 9 });
        if (old !== undefined && show(old.parts) === show(reading.parts)) {
          await scheduleExpiry(context, record, namespace, reading);
          return reading.objects;
        }`,
      ),
    ],
    case: 'delete-then-create',
  },
  {
    rule: 'R4 before R5',
    edits: [
      addAfter(
        'sum-objects',
        'await deleteCoveredHolds(context, { place: identity, objects: reading.objects }, namespace);',
      ),
    ],
    seed: 4,
  },
  {
    rule: 'R5 rv > baseRv',
    edits: [replace('newer-than-hold', '(seen.get(hold.uid) ?? -1n) >= hold.baseRv')],
    seed: 122,
  },
  { rule: 'R5 this quota only', edits: [drop('own-holds-only')], story: 'oneOfTwoRecountsFails' },
  { rule: 'A deletion deadline gets a task', edits: [replace('no-deletion-deadline', 'true')], seed: 15 },
];

const SETTLE: Mutation[] = [
  {
    rule: 'S1 before S2',
    edits: [
      makeVariable('ledger-read-first'),
      addAfter(
        'holds-read-second',
        `const later = await readLedger(context, id);
        if (later?.generation === ledger.generation) ledger = later;`,
      ),
    ],
    case: 'last-room',
  },
  { rule: 'S2 before S3', edits: [moveBefore('subtotals-read-third', 'holds-read-second')], seed: 1342 },
  { rule: 'S2 merges only the same baseRv', edits: [replace('merge-same-base', '() => 0')], seed: 140 },
  { rule: 'S2 merges only within a quota', edits: [drop('slot-per-quota')], story: 'oneNameInTwoClusters' },
  {
    rule: 'S4 raises only to U',
    edits: [replace('raise-to-used', "{ kind: 'raise', to: used + held }")],
    case: 'growth-without-a-review',
  },
  { rule: 'S4 raises by SET', edits: [replace('raise-to-used', "{ kind: 'lower', by: charged - used }")], seed: 191 },
  {
    rule: 'S4 lowers by ADD',
    edits: [
      replace('lower-by-difference', (it) => `{ ...${it}, to: held + used }`),
      replace('lowered-counter', 'correction.to'),
    ],
    story: 'guaranteeHoldsUnderChurn',
  },
  {
    rule: 'S4 under the version',
    edits: [
      replace(
        'settle-under-version',
        `await readLedger(context, id).then((later) =>
          later?.generation === ledger.generation && context.store.applySettlement(later, settlement))`,
      ),
    ],
    seed: 20,
  },
  { rule: 'Opening charges the holds', edits: [replace('opening-charges-holds', 'inUse')], seed: 21 },
];

const OLD_HOLDS_AND_AUDIT: Mutation[] = [
  // Every hold is looked up, and its age is checked only afterwards. A global carries the age between the two places.
  {
    rule: 'O1 age before GET',
    edits: [
      replace('hold-is-old', '(globalThis.verifyMs = ages.verifyMs), true'),
      addAfter('ask-the-cluster', 'if (context.now() - hold.at <= globalThis.verifyMs) return;'),
    ],
    story: 'holdGrowsOldDuringHeartbeat',
  },
  { rule: 'O1 never a timer alone', edits: [replace('ask-the-cluster', 'undefined')], seed: 26 },
  { rule: 'O3 refreshes the labels', edits: [drop('verify-refreshes-labels')], story: 'oldHoldInUnknownNamespace' },
  { rule: 'O3 whatever its baseRv', edits: [drop('verified-holds-go')], seed: 140 },
  // Reading the claims first is a second guard against the same race, so both have to go.
  {
    rule: "U2 the list's rv",
    edits: [
      drop('deleted-at-list-rv'),
      addAfter(
        'list-after-stored',
        `for (const object of await readHistory(context.store, { cluster: context.cluster.id, namespace: 'a' })) {
          if (object.resource === resource) missing.set(object.uid, [object]);
        }`,
      ),
    ],
    seed: 5,
  },
  { rule: 'U3 always', edits: [replace('always-recount', 'differences.length > 0')], seed: 121 },
];

const ENROLMENT: Mutation[] = [
  { rule: 'Wait for the webhook to load', edits: [drop('wait-for-webhook')], story: 'createsRightAfterReady' },
  { rule: 'Count again behind the webhook', edits: [replace('count-behind-webhook', '[]')], seed: 6 },
  {
    rule: 'Not Ready when that count fails',
    edits: [replace('enforcing-once-counted', 'true'), drop('missed-kinds-reported')],
    case: 'unlistable-kind',
  },
  {
    rule: 'Reopen after that count',
    edits: [drop('reopen-after-count')],
    case: 'either-side-of-the-webhook',
  },
  {
    rule: 'A count writes an object whose rv is behind',
    edits: [replace('count-is-exact', 'false')],
    case: 'added-limit',
  },
  // Either of these two guards is enough by itself.
  {
    rule: 'A count resumes only its own progress',
    edits: [drop('change-restarts-count'), replace('resume-own-count', 'start.counting')],
    story: 'selectorUndoneInMidCount',
  },
  { rule: 'A new selector is counted', edits: [drop('new-selector-counted')], case: 'undone-selector' },
  { rule: 'An added limit changes the limit set id', edits: [drop('added-limit-new-id')], case: 'added-limit' },
  { rule: 'An undone edit rewrites the quota record', edits: [drop('record-revision')], case: 'undone-limit' },
  { rule: 'An undone edit rewrites the ledger', edits: [replace('ledger-revision', 'true')], case: 'undone-limit' },
  { rule: 'Withdrawal is begun once', edits: [replace('withdraw-once', 'true')], case: 'deleted-twice' },
  { rule: 'Leave the old ledger first', edits: [drop('leave-old-ledger')], seed: 16 },
  { rule: 'Leaving always writes', edits: [replace('leaving-always-writes', 'false')], case: 'undone-move' },
  { rule: "The lowest of a fleet's limits binds", edits: [replace('lowest-limit-binds', 'false')], seed: 5 },
];

const UPGRADE: Mutation[] = [
  { rule: 'G2 a review fences the ledger', edits: [replace('review-fences', 'ledger')], seed: 37 },
  {
    rule: "G2 the fence stops the earlier release's charges",
    edits: [replace('fence-stops-charges', 'old.generation')],
    seed: 197,
  },
  {
    rule: "G2 the fence stops the earlier release's writes",
    edits: [replace('fence-stops-writes', 'old.version')],
    case: 'review-during-earlier-publish',
  },
  { rule: 'G2 before G3', edits: [drop('fence-before-carrying')], case: 'upgrade-during-earlier-review' },
  { rule: 'G3 the holds are carried', edits: [drop('upgrade-carries-holds')], seed: 13 },
  { rule: 'G3 the subtotals are carried', edits: [drop('upgrade-carries-sums')], seed: 101 },
  {
    rule: 'G3 reads the holds first',
    edits: [moveBefore('shared-subtotals-second', 'shared-holds-first')],
    case: 'upgrade-during-earlier-recount',
  },
  {
    rule: 'G3 a quota in mid-move keeps both subtotals',
    edits: [replace('mid-move-counts-both', '[shared]')],
    seed: 309,
  },
  { rule: 'G3 a carried subtotal is listed before it is recounted', edits: [drop('carried-sum-listed')], seed: 101 },
  { rule: 'G3 a list that fails keeps the carried subtotal', edits: [drop('failed-list-keeps-sum')], seed: 101 },
  {
    rule: 'G4 a frozen ledger is not settled',
    edits: [replace('frozen-not-settled', 'store.applySettlement(ledger, settlement)')],
    seed: 101,
  },
  { rule: 'G4 every member comes before the thaw', edits: [drop('thaw-after-every-member')], seed: 293 },
];

const DYNAMODB: Mutation[] = [
  { rule: 'DynamoDB: A3 generation', edits: [replace('table-generation', orAnyItem)] },
  {
    rule: 'DynamoDB: A3 is never repeated',
    edits: [replace('table-charge-once', 'table.update(LEDGER, ledger, update)')],
  },
  { rule: 'DynamoDB: an amendment under the version', edits: [replace('table-amend-version', orAnyItem)] },
  { rule: 'DynamoDB: object rv guard', edits: [replace('table-rv-guard', (it) => `${it}.replace('<', '<>')`)] },
  { rule: 'DynamoDB: S4 raises only what is still lower', edits: [drop('table-raise-if-lower')] },
  {
    rule: 'DynamoDB: S4 raises a guarantee only from what was read',
    edits: [replace('table-raise-from-read', (it) => `${it}.replace('=', '>=')`)],
  },
  {
    rule: 'DynamoDB: S4 under the version',
    edits: [replace('table-settle-version', (it) => `'(' + ${orAnyItem(it)} + ')'`)],
  },
];

export const MUTATIONS: Mutation[] = [
  ...ADMISSION,
  ...REFUSALS,
  ...WAITING,
  ...TREES,
  ...LENDING,
  {
    rule: "Lending: the room goes to the pod that it was taken back for, and not to the team's oldest",
    edits: [replace('recalled-room-goes-to-owed-pod', 'false')],
    seed: 87758,
  },
  {
    rule: 'Lending: no borrower goes for a guarantee that a hold in any ledger has taken',
    edits: [replace('any-ledgers-hold-casts-doubt', "'entries'")],
    seed: 21278,
  },
  ...BUDGETS,
  ...MIRRORS,
  ...RECOUNT,
  ...SETTLE,
  ...OLD_HOLDS_AND_AUDIT,
  ...ENROLMENT,
  ...UPGRADE,
  ...DYNAMODB.map((mutation) => ({ ...mutation, byContract: true })),
];
