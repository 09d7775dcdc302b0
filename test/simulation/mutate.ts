// The edits that a mutation can make at a mark, and how they are applied to the source.
import type { ESTree } from 'rolldown/utils';
import { type Mark, parse } from './marks.ts';

type Span = { start: number; end: number };
type Splice = Span & { file: string; source: string; text: string };
/** Makes new code from the code that is there. */
type Rewrite = (original: string) => string;

export type Edit = { marks: string[]; splices: (find: (name: string) => Mark) => Splice[] };

const textOf = ({ source }: Mark, { start, end }: Span): string => source.slice(start, end);
const splice = ({ file, source }: Mark, { start, end }: Span, text: string): Splice => ({
  file,
  source,
  start,
  end,
  text,
});

function at(name: string, change: (mark: Mark) => Splice): Edit {
  return { marks: [name], splices: (find) => [change(find(name))] };
}

const isStatement = ({ type }: ESTree.Node): boolean => /(Statement|Declaration)$/.test(type);

function removal(mark: Mark): Splice {
  const { node, parent, source } = mark;
  if (isStatement(node)) return splice(mark, node, ';');
  if (parent.type === 'LogicalExpression' || parent.type === 'BinaryExpression') {
    const { left, right } = parent;
    const span = node === left ? { start: left.start, end: right.start } : { start: left.end, end: right.end };
    return splice(mark, span, '');
  }
  const comma = /^\s*,/.exec(source.slice(node.end))?.[0] ?? '';
  return splice(mark, { start: node.start, end: node.end + comma.length }, '');
}

function expressionOf(node: ESTree.Node): Span {
  switch (node.type) {
    case 'IfStatement':
      return node.test;
    case 'ForOfStatement':
      return node.right;
    case 'VariableDeclaration':
      return node.declarations[0]?.init ?? node;
    case 'ExpressionStatement':
      return node.expression;
    case 'ReturnStatement':
    case 'SpreadElement':
      return node.argument ?? node;
    case 'Property':
      return node.value;
    default:
      return node;
  }
}

function restatement(mark: Mark, rewrite: Rewrite): Splice {
  const text = rewrite(textOf(mark, mark.node));
  // The body of an `if` or a loop needs braces to hold several statements.
  return splice(mark, mark.node, mark.parent.type === 'BlockStatement' ? text : `{ ${text} }`);
}

/** Removes a statement, an operand with its operator, or an element, property or argument with its comma. */
export function drop(name: string): Edit {
  return at(name, removal);
}

/**
 * Replaces an expression. If the mark is on something larger, this replaces the condition of the `if`, what the loop
 * runs over, or the value that is declared, returned, spread or given to the property.
 */
export function replace(name: string, by: string | Rewrite): Edit {
  return at(name, (mark) => {
    const expression = expressionOf(mark.node);
    return splice(mark, expression, `(${typeof by === 'string' ? by : by(`(${textOf(mark, expression)})`)})`);
  });
}

/** Adds statements after a statement. */
export function addAfter(name: string, statements: string): Edit {
  return at(name, (mark) => restatement(mark, (original) => `${original} ${statements}`));
}

/** Turns a `const` into a `let`, so that another edit can assign to it. */
export function makeVariable(name: string): Edit {
  return at(name, (mark) => restatement(mark, (original) => original.replace(/^const\b/, 'let')));
}

/** Moves a statement to just before another. */
export function moveBefore(name: string, target: string): Edit {
  return {
    marks: [name, target],
    splices: (find) => {
      const moved = find(name);
      return [removal(moved), restatement(find(target), (original) => `${textOf(moved, moved.node)} ${original}`)];
    },
  };
}

/** The new text of each file that the edits change. Throws if a mark is missing, or if the result does not parse. */
export function mutate(edits: readonly Edit[], marks: ReadonlyMap<string, Mark>): Map<string, string> {
  const find = (name: string): Mark => {
    const mark = marks.get(name);
    if (mark === undefined) throw new Error(`The source has no mark "${name}".`);
    return mark;
  };
  const texts = new Map<string, string>();
  // Working from the end of a file keeps the earlier offsets true.
  const splices = edits.flatMap((edit) => edit.splices(find)).sort((a, b) => b.start - a.start);
  for (const [index, { file, source, start, end, text }] of splices.entries()) {
    if (splices.slice(0, index).some((later) => later.file === file && later.start < end))
      throw new Error(`Two edits overlap in ${file}.`);
    const before = texts.get(file) ?? source;
    texts.set(file, before.slice(0, start) + text + before.slice(end));
  }
  for (const [file, text] of texts) parse(file, text);
  return texts;
}
