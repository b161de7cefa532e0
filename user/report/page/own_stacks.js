// Stacks without the framework above the program's code, which can be a screenful of frames.

/** The first of the frames that stand for operations, one for each. */
const FIRST_OPERATION_FRAME = profile.frames.length;
for (const { operation } of operations) {
  profile.frames.push({ file: "", function: operation.name, line: 0, isOperation: true });
}

/** @type {Map<Stack, Stack>} filled as needed */
const ownStacks = new Map();

/** @type {Set<number> | undefined} */
let untiedFrames;

/**
 * The first frame in the program's code. For an operation, that is not the line that started the
 * server or the tests, which also has stacks that are tied to none.
 * @param {Stack} stack
 */
function firstOwnFrame(stack) {
  const isTied = stack.operation in operations;
  if (isTied) {
    const untied = () => profile.stacks.filter((each) => !(each.operation in operations));
    untiedFrames ??= new Set(untied().flatMap((each) => each.frames));
  }
  return stack.frames.findIndex(
    (index) => filesByPath.has(profile.frames[index].file) && !(isTied && untiedFrames?.has(index)),
  );
}

/**
 * Where a stack with none of the program's code enters the file that does its work.
 * @param {Stack} stack
 */
function firstWorkingFrame(stack) {
  const frames = stack.frames.map((index) => profile.frames[index]);
  const worker =
    outsideStacks.get(stack) ??
    frames.filter(({ file, native }) => !native && file.includes("-packages/")).at(-1);
  let start = worker ? frames.lastIndexOf(worker) : 0;
  while (start > 0 && frames[start - 1].file === worker?.file) start--;
  return start;
}

/**
 * A stack from the one or the other, under the name of its operation.
 * @param {Stack} stack
 */
function withoutFramework(stack) {
  const known = ownStacks.get(stack);
  if (known) return known;
  const first = firstOwnFrame(stack);
  const start = first < 0 ? firstWorkingFrame(stack) : first;
  const frames = stack.frames.slice(Math.max(start, 0));
  if (stack.operation in operations) frames.unshift(FIRST_OPERATION_FRAME + stack.operation);
  const own = { ...stack, frames };
  ownStacks.set(stack, own);
  return own;
}
