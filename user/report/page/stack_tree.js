// Stacks as a tree. A node finds its children only when asked, so a huge profile opens at once.

/**
 * @typedef {object} TreeShape
 * @property {string[]} fields the figures that a stack is weighed by
 * @property {number} hue of the program's own code
 * @property {boolean} byLine
 * @property {boolean} inverted whether the innermost frames are next to the root
 */

const NO_FRAME = -1;

/** @type {number[] | undefined} */
let firstFramesOfFunctions;

/** For each frame, the index of the first one of the same function. */
function functionOfFrames() {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  return (firstFramesOfFunctions ??= profile.frames.map((frame, index) => {
    const key = `${frame.file}\0${frame.function}`;
    if (!firsts.has(key)) firsts.set(key, index);
    return firsts.get(key) ?? index;
  }));
}

/**
 * @param {Frame | undefined} frame
 * @param {boolean} byLine
 */
function frameLabel(frame, byLine) {
  if (!frame) return NO_FRAMES;
  if (frame.isOperation) return frame.function;
  if (frame.native) return nativeLabel(frame.function, frame.file);
  const line = byLine && frame.line ? `:${frame.line}` : "";
  return `${frame.function} (${shortPath(frame.file)}${line})`;
}

class StackNode {
  /**
   * @param {TreeShape} shape
   * @param {number} depth 0 for the root
   * @param {Frame | undefined} frame
   */
  constructor(shape, depth, frame) {
    this.shape = shape;
    this.depth = depth;
    this.frame = frame;
    this.value = 0;
    /** @type {Stack[]} */
    this.stacks = [];
    /** @type {StackNode[] | undefined} */
    this.found = undefined;
    /** @type {Figures | undefined} */
    this.sums = undefined;
    /** @type {Map<Frame, number> | undefined} */
    this.sources = undefined;
  }

  /**
   * @param {TreeShape} shape
   * @param {Stack[]} stacks
   */
  static rootOf(shape, stacks) {
    const root = new StackNode(shape, 0, undefined);
    for (const stack of stacks) root.add(stack);
    return root;
  }

  /** @param {Stack} stack */
  add(stack) {
    const value = sumOf(stack, this.shape.fields);
    if (value <= 0) return;
    this.value += value;
    this.stacks.push(stack);
  }

  children() {
    if (this.found) return this.found;
    const { shape, depth } = this;
    const functions = shape.byLine ? null : functionOfFrames();
    /** @type {Map<number, StackNode>} */
    const children = new Map();
    for (const stack of this.stacks) {
      const index = stack.frames.at(shape.inverted ? -1 - depth : depth) ?? NO_FRAME;
      if (index === NO_FRAME && depth) continue;
      const key = functions?.[index] ?? index;
      const child = children.get(key) ?? new StackNode(shape, depth + 1, profile.frames[index]);
      children.set(key, child);
      child.add(stack);
    }
    return (this.found = [...children.values()]);
  }

  /**
   * What stands for it in the source. In each of its stacks that is its own line, or failing that
   * its nearest caller's. Where the stacks disagree, the heaviest wins.
   */
  sourceFrame() {
    if (!this.sources) {
      this.sources = new Map();
      for (const stack of this.depth ? this.stacks : []) {
        let at = this.shape.inverted ? stack.frames.length - this.depth : this.depth - 1;
        while (at >= 0 && !sourceOf(profile.frames[stack.frames[at]])) at--;
        const frame = profile.frames[stack.frames[at]];
        const value = sumOf(stack, this.shape.fields);
        if (frame) this.sources.set(frame, (this.sources.get(frame) ?? 0) + value);
      }
    }
    return heaviestFirst([...this.sources], ([, value]) => value)[0]?.[0];
  }

  label() {
    return this.depth ? frameLabel(this.frame, this.shape.byLine) : "All";
  }

  /** What decides how its weight is marked. */
  figures() {
    return (this.sums ??= this.stacks.reduce(addStack, {}));
  }
}

/**
 * @param {Stack[]} stacks
 * @param {(frame: Frame | undefined) => boolean} test
 */
function stacksThrough(stacks, test) {
  const passes = profile.frames.map(test);
  const emptyPasses = test(undefined);
  return stacks.filter(({ frames }) =>
    frames.length ? frames.some((i) => passes[i]) : emptyPasses,
  );
}
