/** For a value that the simulator has itself put there. If it is missing, the fault is the simulator's. */
export function must<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new TypeError('The simulator has lost a value that it relies on');
  return value;
}
