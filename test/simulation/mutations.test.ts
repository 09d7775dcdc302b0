import { describe, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../scripts/paths.mjs';
import { findMarks, readSources } from './marks.ts';
import { addAfter, drop, type Edit, makeVariable, moveBefore, mutate, replace } from './mutate.ts';
import { MUTATIONS } from './mutations.ts';
import { STORIES } from './simulate.ts';
import { SMALL_CASES } from './small-cases.ts';

describe('the list of mutations', () => {
  const sources = readSources(PACKAGE_ROOT);
  const marks = findMarks(sources);

  test.each(MUTATIONS)('the mutant of $rule parses, and differs from the source', ({ edits }) => {
    const mutated = mutate(edits, marks);
    expect(mutated.size).toBeGreaterThan(0);
    for (const [file, text] of mutated) expect(text).not.toBe(sources.get(file));
  });

  test('uses every mark in the source', () => {
    const used = new Set(MUTATIONS.flatMap(({ edits }) => edits.flatMap((edit) => edit.marks)));
    expect([...marks.keys()].filter((name) => !used.has(name))).toEqual([]);
  });

  test('names only small cases that exist', () => {
    expect(MUTATIONS.flatMap((each) => each.case ?? []).filter((name) => !(name in SMALL_CASES))).toEqual([]);
  });

  test('names only stories that exist', () => {
    expect(MUTATIONS.flatMap((each) => each.story ?? []).filter((name) => !(name in STORIES))).toEqual([]);
  });
});

describe('an edit at a mark', () => {
  const X = '/* rule: x */';
  const Y = '/* rule: y */';

  /** The mutant without its marks and spaces. */
  function mutant(source: string, ...edits: Edit[]): string | undefined {
    const mutated = mutate(edits, findMarks(new Map([['a.ts', source]])));
    return mutated.get('a.ts')?.replace(/\/\*.*?\*\/|\/\/.*|\s/g, '');
  }

  test.each<[string, string, Edit, string]>([
    ['drops a statement', '// rule: x\nif (a) b(); c();', drop('x'), ';c();'],
    ['drops the first operand', `f(${X} a.b() || c)`, drop('x'), 'f(c)'],
    ['drops a later operand', `f(a && ${X} b > 1 && c)`, drop('x'), 'f(a&&c)'],
    ['drops an element', `f([a, ${X} ...b, c])`, drop('x'), 'f([a,c])'],
    ['replaces the condition of an if', `${X} if (a || b) c();`, replace('x', 'true'), 'if((true))c();'],
    ['replaces the condition of a choice', `f(${X} a > 1 ? b : c)`, replace('x', 'true'), 'f((true)?b:c)'],
    ['replaces a value', `f('é…', { ${X} a: b ?? c })`, replace('x', '0'), "f('é…',{a:(0)})"],
    ['quotes the original', `${X} const a = b - c;`, replace('x', (it) => `-${it}`), 'consta=(-(b-c));'],
    ['adds a statement', `if (a) ${X} b();`, addAfter('x', 'c();'), 'if(a){b();c();}'],
    ['makes a constant variable', `{ ${X} const a = 1; }`, makeVariable('x'), '{leta=1;}'],
    ['moves a statement', `{ ${Y} a(); ${X} b(); }`, moveBefore('x', 'y'), '{b();a();;}'],
  ])('%s', (_name, source, edit, expected) => {
    expect(mutant(source, edit)).toBe(expected);
  });

  test.each<[string, string, Edit[], string]>([
    ['a missing mark', `f('${X}');`, [drop('x')], 'The source has no mark "x".'],
    ['a duplicated mark', `${X} a(); ${X} b();`, [], 'The mark "x" is in a.ts and again in a.ts.'],
    ['a mark before no code', `f(a ${X});`, [], 'No statement or expression follows the mark "x" in a.ts.'],
    ['a mutant that does not parse', `const a = ${X} b;`, [drop('x')], 'a.ts does not parse'],
    ['edits that overlap', `${X} f(${Y} a);`, [drop('x'), drop('y')], 'Two edits overlap in a.ts.'],
  ])('refuses %s', (_name, source, edits, message) => {
    expect(() => mutant(source, ...edits)).toThrow(message);
  });
});
