// The part of a profile that a filter leaves. Its lines and functions are summed from its stacks.

/** @type {OperationRow[]} */
const operations = (profile.operations ?? []).map((each) => ({ operation: each, figures: each }));

/** @type {Part} */
const wholeRun = {
  name: "",
  threads: profile.threads.map((thread) => ({ thread, figures: thread })),
  operations,
  stacks: profile.stacks,
  totals: profile.totals,
  threadTotals: profile.totals,
  outside: profile.outside,
  lines: data.files.flatMap((file) => file.lines),
  functions: data.files.flatMap((file) => file.functions),
};

/**
 * Lambdas and comprehensions count towards the nearest named function of their file.
 * @param {Stack} stack
 * @param {number} depth of the frame that the stack was charged to
 * @param {SourceFile} file
 */
function chargedFunction(stack, depth, file) {
  for (; depth >= 0; depth--) {
    const frame = profile.frames[stack.frames[depth]];
    if (frame.file !== file.path) continue;
    if (frame.function === "<module>") break;
    if (!frame.function.endsWith(">")) {
      const named = file.functions.filter((row) => row.name === frame.function);
      return named.filter((row) => row.line <= frame.line).at(-1) ?? named[0];
    }
  }
  return undefined;
}

/**
 * A stack was charged to its innermost frame that has a row. Returns its line and its function.
 * @param {Stack} stack
 * @returns {Row[]}
 */
function chargedRows(stack) {
  for (let depth = stack.frames.length - 1; depth >= 0; depth--) {
    const line = rowAt(profile.frames[stack.frames[depth]]);
    const owner = line && chargedFunction(stack, depth, line.file);
    if (line) return owner ? [line, owner] : [line];
  }
  return [];
}

/** @param {Stack} stack */
function hasMemory(stack) {
  return (
    sumOf(stack, ["n_malloc_mb", "held_mb", "at_peak_mb", "copy_on_write_mb", "shared_mb"]) > 0
  );
}

/**
 * A peak cannot be summed from stacks. If all of a row's memory is in the share, so is its peak.
 * Otherwise the share's peak is at least what it held at the two moments that stacks know of.
 * @param {Figures} share
 * @param {Figures} whole
 * @param {boolean} hasAllMemory
 */
function addPeak(share, { n_peak_mb: peak = 0, untouched_mb, n_avg_mb }, hasAllMemory) {
  const least = Math.min(Math.max(share.held_mb ?? 0, share.at_peak_mb ?? 0), peak);
  Object.assign(
    share,
    hasAllMemory
      ? { n_peak_mb: peak, untouched_mb, n_avg_mb }
      : { n_peak_mb: least, peak_is_least: least < peak },
  );
}

/**
 * What some of the stacks account for, of each row that they count towards.
 * @template {{figures: Figures}} R
 * @param {(stack: Stack) => R[]} rowsOf
 * @param {(stack: Stack) => boolean} isInPart
 */
function sharesOf(rowsOf, isInPart) {
  /** @type {Map<R, Figures>} */
  const sums = new Map();
  /** @type {Set<R>} */
  const haveOtherMemory = new Set();
  for (const stack of profile.stacks) {
    if (isInPart(stack)) {
      for (const row of rowsOf(stack)) sums.set(row, addStack(sums.get(row) ?? {}, stack));
    } else if (hasMemory(stack)) {
      for (const row of rowsOf(stack)) haveOtherMemory.add(row);
    }
  }
  return [...sums].map(([whole, figures]) => {
    const hasAllMemory = !haveOtherMemory.has(whole);
    addPeak(figures, whole.figures, hasAllMemory);
    return { whole, figures, hasAllMemory };
  });
}

/**
 * @param {{whole: Row, figures: Figures, hasAllMemory: boolean}} share
 * @returns {Row}
 */
function rowOfShare({ whole, figures, hasAllMemory }) {
  const { file, line, name, context, held, leak, stall } = whole;
  const row = { file, line, name, context, figures, stall: stall && { ...stall, isShared: true } };
  if (hasAllMemory) return { ...row, held, leak };
  return leak && figures.held_mb >= NOTABLE_MB
    ? { ...row, leak: { ...leak, isShared: true } }
    : row;
}

/**
 * @param {string} name
 * @param {Thread[] | null} threads null for all
 * @param {Operation | undefined} operation
 * @param {Figures} threadTotals the figures of those threads, which have a peak of their own
 * @returns {Part}
 */
function partOf(name, threads, operation, threadTotals) {
  const chosen = new Set(threads ?? profile.threads);
  const isOnThreads = (/** @type {Stack} */ stack) => chosen.has(profile.threads[stack.thread]);
  const isInPart = (/** @type {Stack} */ stack) =>
    isOnThreads(stack) && (!operation || operations[stack.operation]?.operation === operation);
  /**
   * @template {{figures: Figures}} R
   * @param {R[]} wholes
   * @param {"thread" | "operation"} index the field of a stack that points to one
   * @param {(stack: Stack) => boolean} test
   */
  const split = (wholes, index, test) =>
    sharesOf((stack) => (stack[index] in wholes ? [wholes[stack[index]]] : []), test).map(
      ({ whole, figures }) => ({ ...whole, figures }),
    );

  const stacks = profile.stacks.filter(isInPart);
  const rows = sharesOf(chargedRows, isInPart).map(rowOfShare);
  // An operation's list ignores the choice of one, so that the reader can go on to the next.
  const onThreads = threads ? split(operations, "operation", isOnThreads) : operations;
  const ofOperation = onThreads.find((row) => row.operation === operation);
  return {
    name,
    operation,
    threads: operation
      ? split(wholeRun.threads, "thread", isInPart)
      : wholeRun.threads.filter(({ thread }) => chosen.has(thread)),
    operations: onThreads,
    stacks,
    totals: operation ? (ofOperation?.figures ?? {}) : threadTotals,
    threadTotals,
    outside: stacks.filter((stack) => !chargedRows(stack).length).reduce(addStack, {}),
    lines: rows.filter((row) => row.name === undefined),
    functions: rows.filter((row) => row.name !== undefined),
  };
}
