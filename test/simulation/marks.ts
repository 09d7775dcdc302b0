// Finds the places in the source that mutations refer to by name.
//
// A mark is a comment that reads `rule: some-name`. It names the largest piece of syntax that starts right after it.
// The exception is that a mark before `a && b`, `a || b`, `a ?? b` or `a ? b : c` names only `a`.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ESTree, type ParseResult, parseSync } from 'rolldown/utils';

export type Mark = { file: string; source: string; node: ESTree.Node; parent: ESTree.Node };

const MARKED_FOLDER = 'shared';
const MARK = /^\s*rule:(.*)$/s;
const NEVER_NAMED = ['LogicalExpression', 'ConditionalExpression'];

/** The text of each file that may have marks, by its path from `root`. */
export function readSources(root: string): Map<string, string> {
  const files = readdirSync(join(root, MARKED_FOLDER), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => join(MARKED_FOLDER, file));
  return new Map(files.map((file) => [file, readFileSync(join(root, file), 'utf8')]));
}

export function parse(file: string, source: string): ParseResult {
  const parsed = parseSync(file, source, { preserveParens: true, showSemanticErrors: true });
  const [error] = parsed.errors;
  if (error !== undefined) throw new Error(`${file} does not parse: ${error.message}`);
  return parsed;
}

function isNode(value: unknown): value is ESTree.Node {
  return typeof value === 'object' && value !== null && 'type' in value && 'start' in value;
}

function nodeAt(parent: ESTree.Node, offset: number): Pick<Mark, 'node' | 'parent'> | undefined {
  const children: unknown[] = Object.values(parent).flat();
  // The parts of a template literal can overlap, so more than one child may have to be searched.
  for (const node of children.filter(isNode).filter(({ start, end }) => start <= offset && offset < end)) {
    const found = node.start === offset && !NEVER_NAMED.includes(node.type) ? { node, parent } : nodeAt(node, offset);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Every mark by its name. Throws if a name is used twice, or if a mark is not followed by code. */
export function findMarks(sources: ReadonlyMap<string, string>): Map<string, Mark> {
  const marks = new Map<string, Mark>();
  for (const [file, source] of sources) {
    if (!source.includes('rule:')) continue;
    const { program, comments } = parse(file, source);
    for (const { value, end } of comments) {
      const name = MARK.exec(value)?.[1]?.trim();
      if (name === undefined) continue;
      const other = marks.get(name);
      if (other !== undefined) throw new Error(`The mark "${name}" is in ${other.file} and again in ${file}.`);
      const found = nodeAt(program, end + source.slice(end).search(/\S|$/));
      if (found === undefined) throw new Error(`No statement or expression follows the mark "${name}" in ${file}.`);
      marks.set(name, { file, source, ...found });
    }
  }
  return marks;
}
